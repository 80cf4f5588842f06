#pragma once

#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::workspace {

/// Keeps the files that had to make way and cannot be held changes, under names that nothing runs.
class Quarantine {
 public:
  /// `state` is the project's state directory. Nothing is made until it is needed.
  explicit Quarantine(const sys::Path& state);

  /// A free name for what is or would be at `origin`.
  sys::Path place_for(const sys::Path& origin);

  struct Entry {
    sys::Path place;
    sys::Path origin;
  };
  static std::vector<Entry> list(const sys::Path& state);

 private:
  sys::Path directory_;
  std::size_t taken_ = 0;
};

/// The shell command that moves a file from its `place` in the quarantine to its `origin`.
std::string restoring_command(const sys::Path& place, const sys::Path& origin);

}  // namespace devbox::workspace
