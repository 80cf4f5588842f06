#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace devbox::sandbox {

/// How long a thread with other work may wait for a sandbox's answers: a tenth of its time. It can
/// save up a little, since an honest guest is slow at times.
class WaitBudget {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds most_saved{2};

  Clock::duration left(Clock::time_point now) const {
    return std::clamp<Clock::duration>((now - empty_at_) / share, {}, most_saved);
  }
  void spend(Clock::time_point from, Clock::time_point until) {
    empty_at_ = std::max(empty_at_, from - most_saved * share) + (until - from) * share;
  }

  /// Returns `call()`, during which this thread's waits come out of this budget.
  template <typename Call>
  auto bound(const Call& call) {
    struct Restore {
      ~Restore() { current_ = earlier; }
      WaitBudget* earlier;
    } const restore{std::exchange(current_, this)};
    return call();
  }
  /// Null outside `bound`.
  static WaitBudget* current() { return current_; }

 private:
  static constexpr int share = 10;
  static inline thread_local WaitBudget* current_ = nullptr;

  Clock::time_point empty_at_ = Clock::now() - most_saved * share;
};

}  // namespace devbox::sandbox
