#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "sys/file.hpp"

/// Reading and writing where a sandbox can: no link is followed, and nothing blocks.
namespace devbox::sandbox {

/// What is at a path at one moment.
struct Snapshot {
  static Snapshot of(const sys::Path& path);
  /// The same without the content.
  static Snapshot glance(const sys::Path& path);

  bool exists() const { return mode != 0; }
  bool is_file() const { return S_ISREG(mode); }
  bool is_link() const { return S_ISLNK(mode); }
  /// Whether a program on the host would act the same on both.
  bool reads_as(const Snapshot& other) const;

  mode_t mode = 0;
  /// A file's bytes or a link's text. If not `whole`, a mark that changes when the file does.
  std::string content;
  bool whole = true;
  /// The inode with its time of birth, since file systems hand a freed number out again at once.
  std::string identity;
  ino_t inode = 0;
  bool has_other_names = false;
  std::chrono::nanoseconds changed{};
  std::chrono::nanoseconds born{};  ///< Zero if the file system does not say.
  std::uint64_t size = 0;
};

/// Puts a file or a link at `path` in one step, with the directories above it. Throws on failure.
void restore(const sys::Path& path, const Snapshot& snapshot);

/// Gives the file at `path` other content and permissions. Mounts on it stay. Throws.
void overwrite(const sys::Path& path, std::string_view content, mode_t mode = 0644);

/// Whether a process has the file open for writing.
bool has_writers(const sys::Path& path);

/// Files in devbox's own state that are quick to lose: empty if missing, and written in one step
/// without waiting for the disk.
std::string read_own_file(const sys::Path& path);
void write_own_file(const sys::Path& path, std::string_view content);

std::chrono::nanoseconds since_epoch(const timespec& time);
std::chrono::nanoseconds time_now();

}  // namespace devbox::sandbox
