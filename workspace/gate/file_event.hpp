#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "sys/file.hpp"

namespace devbox::workspace {

/// What a process of the sandbox has done to a file.
struct FileEvent {
  /// A write also makes a file, a link or a directory, or changes a mode.
  enum class Action : std::uint8_t { write, remove, rename, hold, read_stand_in };

  std::chrono::nanoseconds time{};  ///< Since the epoch.
  Action action = Action::write;
  sys::Path path;
  sys::Path from;  ///< Of a rename.
  /// If not zero, this many files below `path`: a dependency or build directory, or git's objects.
  std::uint64_t count = 0;
  int pid = 0;  ///< As the sandbox numbers it. Zero if it is not known, like the command.
  std::string command;
};

}  // namespace devbox::workspace
