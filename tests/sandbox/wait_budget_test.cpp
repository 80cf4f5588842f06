#include "sandbox/wait_budget.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a guest that always stalls gets a tenth of the time") {
  WaitBudget budget;
  const auto start = WaitBudget::Clock::now() + 1h;
  CHECK(budget.left(start) == WaitBudget::most_saved);
  WaitBudget::Clock::duration waited{};
  for (auto now = start; now < start + 100s; now += 1ms) {
    const auto wait = budget.left(now);
    budget.spend(now, now + wait);
    now += wait;
    waited += wait;
  }
  CHECK(waited > 10s);
  CHECK(waited <= 10s + WaitBudget::most_saved);
  CHECK(budget.left(start + 200s) == WaitBudget::most_saved);
}

TEST_CASE("a wait budget binds only during the call") {
  WaitBudget budget;
  CHECK(budget.bound(WaitBudget::current) == &budget);
  CHECK(WaitBudget::current() == nullptr);
}

}  // namespace
}  // namespace devbox::sandbox
