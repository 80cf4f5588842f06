#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "sys/worker.hpp"

namespace devbox::runtime {

/// Ends a command that takes too long: with SIGTERM, which the session passes on to it, and a
/// little later by `kill`.
class TimeLimit {
 public:
  /// SIGTERM must be blocked in every thread.
  TimeLimit(std::chrono::seconds limit, std::function<void()> kill);

  /// The command has ended. Returns whether its time was up.
  bool stop();

 private:
  bool expired_ = false;
  std::optional<sys::Worker> worker_;
};

}  // namespace devbox::runtime
