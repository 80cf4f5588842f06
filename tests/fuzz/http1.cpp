// The bytes of one direction of a connection read the same however they are split, and nothing that
// is passed on could end a line or a request target early.
#include <fmt/core.h>

#include <algorithm>

#include "config/policy/network_settings.hpp"
#include "proxy/http/overrides.hpp"
#include "proxy/http/route.hpp"
#include "proxy/http1/reader.hpp"
#include "proxy/tls/sniff.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace proxy;
using namespace std::string_view_literals;
using http1::Reader;

bool lacks(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) == text.npos;
}

std::string describe(const Fields& fields) {
  std::string text;
  for (const Field field : fields) {
    require(!field.name.empty() && lacks(field.name, ": \t\r\n\0"sv));
    require(lacks(field.value, "\r\n\0"sv));
    require(!is_connection_field(field.name) || field.value == "trailers");
    text += fmt::format("{}:{}\n", field.name, field.value);
  }
  return text;
}

void check_overrides(const Head& request, const Destination& to) {
  static const config::NetworkPolicy policy(
      {.mode = config::Mode::all, .deny = {config::Rule::parse("DELETE a.test/b")}});
  const auto result = overridden_lines(request.method, request.target, request.fields);
  const auto* lines = std::get_if<0>(&result);
  if (lines == nullptr || lines->empty()) return;
  const auto allowed = [&](const RequestLine& line) {
    return policy.evaluate({to.protocol, to.host, to.port, line.method, line.target}).allowed;
  };
  for (const RequestLine& line : *lines) require(is_one_target(line.target));
  require(allowed(worst_line(*lines, {to.protocol, to.host, to.port}, policy)) ==
          std::ranges::all_of(*lines, allowed));
}

void check_routes(const Head& head) {
  const Destination dialled{config::Protocol::https, *config::Host::parse("a.test"), 443};
  for (const ConnectionInfo& connection : {ConnectionInfo{}, ConnectionInfo{dialled}}) {
    Head request = head;
    const Result<Destination> result = route(request, connection);
    const auto* destination = std::get_if<Destination>(&result);
    if (destination == nullptr) continue;
    require(!connection.dialled || *destination == dialled);
    if (request.method == "CONNECT") continue;
    require(request.target.starts_with('/') || request.target == "*");
    require(lacks(request.method + request.target + *request.authority, " \t\r\n\0"sv));
    require(lacks(request.target, "#"));
    require(config::Authority::parse(*request.authority)->host == destination->host);
    check_overrides(request, *destination);
  }
}

std::string describe(const Head& head) {
  require(lacks(head.phrase, "\r\n\0"sv));
  if (head.status == 0) check_routes(head);
  return fmt::format("[{} {} {} {} {} {}\n{}]", head.method, head.target,
                     head.authority.value_or(""), head.status, head.length.value_or(0),
                     head.has_body, describe(head.fields));
}

std::string transcript(Reader::Reads reads, std::string_view bytes, std::size_t step) {
  Reader reader(reads);
  std::string held;
  std::string text;
  for (;;) {
    std::string_view input = held;
    Part part = reader.next(input);
    if (part.kind == Part::blocked && bytes.empty()) part = reader.at_close();
    if (part.kind == Part::failed) return text + part.failure->reason;
    if (part.kind == Part::head) {
      text += describe(*part.message);
      reader.settle_upgrade(false);
    }
    require(part.bytes.empty() == (part.kind != Part::data));
    text += part.bytes;
    if (part.kind == Part::end) {
      text += (part.trailers != nullptr ? describe(*part.trailers) : "") + ".";
      reader.restart();
    }
    held.erase(0, held.size() - input.size());
    if (part.kind == Part::blocked) {
      held += bytes.substr(0, step);
      bytes.remove_prefix(std::min(step, bytes.size()));
    }
  }
}

}  // namespace

void examine(std::string_view input) {
  for (const Reader::Reads reads : {Reader::requests, Reader::responses}) {
    require(transcript(reads, input, 1 + input.size() % 7) ==
            transcript(reads, input, input.size()));
  }
  for (const bool lenient : {false, true}) {
    const Sniffed early = sniff(input.substr(0, input.size() / 2), lenient);
    require(early == Sniffed::undecided || early == sniff(input, lenient));
  }
}

}  // namespace devbox::fuzz
