#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "config/limits.hpp"
#include "sys/file.hpp"

/// Reading and writing where a sandbox can: no link is followed, and nothing blocks.
namespace devbox::workspace {

/// What is at a path at one moment.
struct Snapshot {
  static Snapshot of(const sys::Path& path, std::size_t limit = config::limits::checked_file_bytes);
  /// The same without the content.
  static Snapshot glance(const sys::Path& path);

  bool exists() const { return mode != 0; }
  bool is_file() const { return S_ISREG(mode); }
  bool is_link() const { return S_ISLNK(mode); }
  bool is_directory() const { return S_ISDIR(mode); }
  /// Differs once a file is written, replaced or given another mode. Empty if there is none.
  std::string stamp() const;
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
  std::chrono::nanoseconds modified{};
  std::chrono::nanoseconds changed{};
  std::chrono::nanoseconds born{};  ///< Zero if the file system does not say.
  std::uint64_t size = 0;
};

/// As `Snapshot::identity`.
std::string identity_of(const struct statx& status);

/// Puts the file or link `wanted` in the place of `found`, or nothing if it does not exist. It is
/// one step, with the directories above made first. False, with nothing changed, if `path` has
/// something other than `found` by now. Throws on failure.
bool replace(const sys::Path& path, const Snapshot& found, const Snapshot& wanted);

/// Files in devbox's own state that are quick to lose: empty if missing, and written in one step
/// without waiting for the disk.
std::string read_own_file(const sys::Path& path);
void write_own_file(const sys::Path& path, std::string_view content);

std::chrono::nanoseconds since_epoch(const timespec& time);
timespec as_timespec(std::chrono::nanoseconds time);
std::chrono::nanoseconds time_now();

}  // namespace devbox::workspace
