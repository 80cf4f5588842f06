#include "proxy/refusal_brake.hpp"

#include <doctest/doctest.h>

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

using namespace std::chrono_literals;

constexpr RefusalBrake::Time start{24h};

/// How many of 30,000 requests at one moment are admitted, if each is refused later.
std::size_t flood(RefusalBrake& brake, bool many_hosts) {
  std::size_t admitted = 0;
  for (int i = 0; i < 30'000; ++i) {
    const std::string host = many_hosts ? std::to_string(i) : "a.test";
    if (brake.check(host, start)) continue;
    ++admitted;
    brake.note(host, {403, "private_address", "it is private"}, start);
  }
  return admitted;
}

}  // namespace

TEST_CASE("a flood of late refusals stops its own host alone, and only while it lasts") {
  RefusalBrake brake;
  CHECK(flood(brake, false) == config::limits::late_refusals + 1);
  CHECK(brake.check("a.test", start).value_or(Failure{}).detail.ends_with("it is private"));
  CHECK_FALSE(brake.check("b.test", start));
  CHECK_FALSE(brake.check("a.test", start + config::limits::late_refusal_time));
}

TEST_CASE("changing the host does not get round the brake") {
  RefusalBrake brake;
  CHECK(flood(brake, true) == 10 * config::limits::late_refusals + 1);
}

}  // namespace devbox::proxy
