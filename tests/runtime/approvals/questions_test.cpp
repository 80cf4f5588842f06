#include "runtime/approvals/questions.hpp"

#include <doctest/doctest.h>

#include "config/limits.hpp"
#include "config/policy/network_policy.hpp"
#include "config/policy/network_settings.hpp"

using namespace devbox;

TEST_CASE("one answer past the limit makes a run ask again, and never allows by itself") {
  const config::NetworkSettings settings{.mode = config::Mode::allow,
                                         .unknown = config::Unknown::ask};
  runtime::Questions questions(settings, std::make_shared<config::NetworkPolicy>(settings));
  // Returns whether the user was asked, who then denies.
  const auto request = [&](std::size_t number) {
    const config::Host host = *config::Host::parse("n" + std::to_string(number) + ".test");
    std::optional<bool> allowed;
    questions.ask({config::Protocol::https, host, 443, "GET", "/"}, nullptr,
                  [&](const proxy::Decision& decision) { allowed = decision.allowed; });
    const bool asked = !allowed;
    if (asked) {
      questions.settle(questions.open().at(0).id, {false},
                       runtime::Questions::Reach::same_question);
    }
    REQUIRE(allowed == false);
    return asked;
  };

  constexpr std::size_t limit = config::limits::remembered_answers;
  for (std::size_t number = 0; number < limit; ++number) REQUIRE(request(number));
  CHECK_FALSE(request(0));
  CHECK_FALSE(request(limit - 1));
  CHECK(request(limit));
  CHECK_FALSE(request(limit));
  CHECK(request(0));
}
