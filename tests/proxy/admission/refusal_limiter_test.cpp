#include "proxy/admission/refusal_limiter.hpp"

#include <doctest/doctest.h>

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

using namespace std::chrono_literals;

constexpr RefusalLimiter::Time start{24h};

/// How many of 30,000 requests at one moment are admitted, if each is refused later.
std::size_t flood(RefusalLimiter& refusals, bool many_hosts) {
  std::size_t admitted = 0;
  for (int i = 0; i < 30'000; ++i) {
    const std::string host = many_hosts ? std::to_string(i) : "a.test";
    if (refusals.check(host, start)) continue;
    ++admitted;
    refusals.note(host, {403, "private_address", "it is private"}, start);
  }
  return admitted;
}

}  // namespace

TEST_CASE("a flood of late refusals stops its own host alone, and only while it lasts") {
  RefusalLimiter refusals;
  CHECK(flood(refusals, false) == config::limits::late_refusals + 1);
  CHECK(refusals.check("a.test", start).value_or(Failure{}).detail.ends_with("it is private"));
  CHECK_FALSE(refusals.check("b.test", start));
  CHECK_FALSE(refusals.check("a.test", start + config::limits::late_refusal_time));
}

TEST_CASE("changing the host does not get round the limit") {
  RefusalLimiter refusals;
  CHECK(flood(refusals, true) == 10 * config::limits::late_refusals + 1);
}

}  // namespace devbox::proxy
