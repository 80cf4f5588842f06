#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "audit/time.hpp"

namespace devbox::audit {

enum class FileAction : std::uint8_t { write, remove, rename, hold, read_stand_in };

/// As a log spells each `FileAction`.
inline constexpr std::array<std::string_view, 5> file_actions = {"write", "remove", "rename",
                                                                 "hold", "read_stand_in"};

/// How the line of a file record starts.
inline constexpr std::string_view file_line_start = R"({"file":)";

/// What a process of the sandbox did to a file. A path in the project is relative to it.
struct FileAccess {
  Time::duration time;  ///< Since the epoch.
  FileAction action;
  std::string path;
  std::string from;         ///< Of a rename.
  std::uint64_t count = 0;  ///< If not zero, it stands for this many files below `path`.
  int pid = 0;
  std::string command;
};

}  // namespace devbox::audit
