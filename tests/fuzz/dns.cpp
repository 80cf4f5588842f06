// A packet for the name server: its reply repeats the question, fits a datagram, and is no query.
#include "proxy/dns/wire.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using proxy::dns::Query;
  constexpr std::size_t header_bytes = 12;
  const auto query = Query::parse(input);
  if (!query) return;
  require(input.starts_with(query->asked) && Query::parse(query->asked)->name == query->name);
  const std::string reply =
      query->reply(proxy::dns::Code::no_error, config::Address::parse("198.18.0.1"));
  require(reply.size() <= 512 && reply.starts_with(input.substr(0, 2)) && !Query::parse(reply));
  require(reply.substr(header_bytes).starts_with(query->asked.substr(header_bytes)));
}

}  // namespace devbox::fuzz
