#pragma once

#include <vector>

#include "proxy/io/loop.hpp"

namespace devbox::proxy {

/// A value that arrives later, for any number of tasks. Waiters keep it alive while they wait.
template <typename T>
class Promise {
 public:
  /// Resumes the waiters before it returns, so it is for code that the loop calls directly. Only
  /// the first value counts.
  void set(T value) {
    if (value_) return;
    value_.emplace(std::move(value));
    for (Wakeup* waiter : std::exchange(waiters_, {})) waiter->notify_now();
  }

  /// The value, if it has arrived.
  const T* peek() const { return value_ ? &*value_ : nullptr; }

  /// The value, or null if the deadline comes first.
  Task<const T*> get(Wakeup& wakeup, Deadline deadline) {
    waiters_.push_back(&wakeup);
    bool in_time = true;
    while (!value_ && in_time) in_time = co_await wakeup.until(deadline);
    std::erase(waiters_, &wakeup);
    co_return peek();
  }

 private:
  std::optional<T> value_;
  std::vector<Wakeup*> waiters_;
};

}  // namespace devbox::proxy
