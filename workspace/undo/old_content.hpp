#pragma once

#include <map>

#include "workspace/undo/journal.hpp"

namespace devbox::workspace::undo {

/// A name in an open directory, and what is there. With an empty `name`, the file is `directory`.
struct Entry {
  bool exists() const { return status.stx_mode != 0; }
  Stamp stamp() const { return Stamp::of(directory, name, status); }

  int directory;
  const char* name;
  std::string path;
  struct statx status;
};

/// Thrown, with nothing changed, when a copy has taken its share of time. The same call goes on
/// with it.
struct Unfinished {};

/// Puts old content into a run's directory, within the size limit. The calls return an error
/// number, which is `EFBIG` for the limit, or zero.
class OldContent {
 public:
  using Clock = std::chrono::steady_clock;

  /// `journal` must outlive it, and be flushed before any call.
  OldContent(const JournalWriter& journal, std::uint64_t max_bytes)
      : journal_(journal), max_bytes_(max_bytes) {}

  /// Takes the name from its directory.
  int take(const Entry& entry, FileId file);
  int link(const Entry& entry, const std::string& name);
  /// The first `size` bytes. Throws `Unfinished` after `until`.
  int copy(const Entry& entry, const std::string& name, std::uint64_t size,
           Clock::time_point until = Clock::time_point::max());
  void discard(const std::string& name);

  std::uint64_t bytes() const { return bytes_; }

 private:
  struct Partial {
    sys::Descriptor file;
    std::uint64_t done = 0;
  };

  int check_room(const Entry& entry, bool copies) const;
  int copy_on(int from, Partial& partial, std::uint64_t size, Clock::time_point until);
  int directory() const { return journal_.directory().get(); }

  const JournalWriter& journal_;
  std::uint64_t max_bytes_;
  std::uint64_t bytes_ = 0;
  std::map<std::string, Partial> partial_;
};

}  // namespace devbox::workspace::undo
