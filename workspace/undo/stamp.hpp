#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace devbox::workspace::undo {

/// What tells one version of a file from another without reading it. It outlasts a copy.
struct Stamp {
  /// Of the entry `name`, which `status` describes.
  static Stamp of(int directory, const char* name, const struct statx& status);

  bool exists() const { return mode != 0; }
  bool is_file() const { return S_ISREG(mode); }
  bool is_directory() const { return S_ISDIR(mode); }
  bool operator==(const Stamp&) const = default;

  mode_t mode = 0;
  std::uint64_t size = 0;  ///< Only a regular file has this, and the time.
  std::chrono::nanoseconds modified{};
  std::string text;  ///< Of a link.
};

}  // namespace devbox::workspace::undo
