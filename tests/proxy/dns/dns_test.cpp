#include <doctest/doctest.h>

#include "config/limits.hpp"
#include "proxy/dns/names.hpp"
#include "proxy/dns/wire.hpp"

using namespace devbox;
using namespace std::string_literals;
using proxy::dns::Query;

namespace {

std::string query_for(const std::string& labels) {
  return "id\1\0\0\1\0\0\0\0\0\0"s + labels + "\0\0\1\0\1"s;
}

config::Host host(const std::string& text) { return config::Host::parse(text).value(); }

}  // namespace

TEST_CASE("a query is answered with its own question") {
  const auto query = Query::parse(query_for("\1A\4test") + "options");
  REQUIRE(query);
  CHECK(query->name == "A.test");
  CHECK(query->reply(proxy::dns::Code::no_error, config::Address::parse("198.18.0.1")) ==
        "id\x81\x80\0\1\0\1\0\0\0\0\1A\4test\0\0\1\0\1\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xc6\x12\0\1"s);
}

TEST_CASE("malformed queries are dropped") {
  const std::string whole = query_for("\1a\4test");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_FALSE(Query::parse(whole.substr(0, size)));
  }
  CHECK_FALSE(Query::parse(query_for("\xc0\x0c")));
  const std::string label = "?" + std::string(63, 'a');
  CHECK_FALSE(Query::parse(query_for(label + label + label + label)));
  CHECK_FALSE(config::Host::parse(Query::parse(query_for("\6a.test")).value().name));
}

TEST_CASE("synthetic addresses are stable, and the oldest is reused when they run out") {
  proxy::Names names;
  const config::Address first = names.address_for(host("first.test"));
  CHECK(names.address_for(host("FIRST.test.")) == first);
  CHECK(names.host_at(first).text() == "first.test");
  CHECK(names.host_at(config::Address::parse("198.18.9.9").value()).text() == "198.18.9.9");

  for (std::size_t n = 1; n < config::limits::synthetic_names; ++n) {
    names.address_for(host("n" + std::to_string(n)));
  }
  CHECK(names.address_for(host("last.test")) == first);
  CHECK(names.address_for(host("first.test")) != first);
}
