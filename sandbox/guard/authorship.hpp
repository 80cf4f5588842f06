#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "sandbox/guard/snapshot.hpp"

namespace devbox::sandbox {

/// Tells the secrets that a sandbox has written from those of the user. The kernel names no writer,
/// so it goes by the names that the sandbox has opened for writing, and when. A sandbox can lie
/// about those, but gains only a file that it could have read before any mask came.
class Authorship {
 public:
  /// `store` remembers the files from run to run.
  explicit Authorship(sys::Path store);

  /// The sandbox is about to write a file called `name`, or any file if that is empty. For another
  /// thread.
  void note_write(std::string_view name);
  /// The same for a name that is a secret's only in some places. Cheap, and forgotten sooner.
  void note_plain_write(std::string_view name);
  /// Its files that it may have opened again since the last call.
  std::vector<sys::Path> take_reopened();

  /// Whether a sandbox left `file` at `path`, as it is now.
  bool remembers(const sys::Path& path, const Snapshot& file) const;
  /// Whether the file at `path`, which has no mask, is a sandbox's. Remembers it if so.
  bool recognise(const sys::Path& path);
  /// Those that no earlier run had left.
  const std::set<sys::Path>& fresh() const { return fresh_; }

  /// If `last`, it forgets the files that are gone.
  void save(bool last);

 private:
  using Time = std::chrono::nanoseconds;
  using Digests = std::map<sys::Path, std::string>;

  Digests load() const;
  bool wrote(const std::string& name, Time around);

  sys::Path store_;
  Digests files_;
  Digests unsaved_;
  std::set<std::string> contents_;  ///< The digests of all, since files move with their directory.
  std::set<std::string> open_;      ///< The identities of those that it still has open.
  std::set<sys::Path> fresh_;

  std::mutex mutex_;
  std::set<std::pair<std::string, Time>> writes_;
  std::set<std::string> reopened_;
  std::set<std::pair<std::size_t, Time>> plain_writes_;  ///< By the name's hash.
  /// The latest of those. They are sorted only on demand, which keeps a held call short.
  std::deque<std::pair<std::size_t, Time>> unsorted_;
};

}  // namespace devbox::sandbox
