#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <map>
#include <optional>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// A time in which the sandbox has opened no file for writing, and has renamed or linked none.
/// It rests on no path, so the sandbox cannot fake one: a file that is born in it is the host's.
class Lull {
 public:
  using Time = std::chrono::nanoseconds;

  /// When the present one began, if there is one.
  std::optional<Time> start() const;
  /// Whether the file system of `path` stamps files by this machine's clock, and knows their
  /// writers.
  static bool can_vouch_for(const sys::Path& path);

  // For the tripwire's thread.

  /// `thread` is about to make such a call, with this number.
  void interrupt(pid_t thread, int call);
  /// Begins one if all of those calls have returned, and says so.
  bool try_to_begin();

 private:
  void forget_returned();

  std::atomic<Time> start_{};
  std::map<pid_t, int> under_way_;
  std::size_t next_sweep_ = 0;
};

}  // namespace devbox::sandbox
