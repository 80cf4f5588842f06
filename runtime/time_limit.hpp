#pragma once

#include <chrono>
#include <functional>

#include "sys/events/loop.hpp"

namespace devbox::runtime {

/// Ends a command that takes too long: with SIGTERM, which the session passes on to it, and a
/// little later by `kill`.
class TimeLimit {
 public:
  /// `loop` must not run yet, and must have stopped before this ends. It is not the session's,
  /// which output that nobody takes can hold up.
  TimeLimit(sys::EventLoop& loop, std::function<void()> kill);

  /// SIGTERM must be blocked in every thread.
  void start(std::chrono::seconds limit);
  /// The command has ended. Returns whether its time was up.
  bool stop();

 private:
  void expire();

  sys::EventLoop& loop_;
  std::function<void()> kill_;
  sys::Timer timer_;
  bool expired_ = false;
};

}  // namespace devbox::runtime
