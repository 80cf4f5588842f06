#pragma once

#include <chrono>
#include <optional>

namespace devbox::audit {

/// Bounds the waits for a collector: each one, and all together once a stop is asked for.
class StopDeadline {
 public:
  /// `stop` becomes readable to ask. Negative is never.
  explicit StopDeadline(int stop) : stop_(stop) {}

  /// Whether `fd` gets one of poll's `events` in time.
  bool wait(int fd, short events, std::chrono::milliseconds most);
  /// Waits for `time` or a stop. True once a stop was asked for.
  bool sleep(std::chrono::milliseconds time);
  /// Whether the time that a stop leaves is over.
  bool has_passed() { return sleep({}) && std::chrono::steady_clock::now() >= *end_; }

 private:
  bool poll(int fd, short events, std::chrono::milliseconds most);

  int stop_;
  std::optional<std::chrono::steady_clock::time_point> end_;
};

}  // namespace devbox::audit
