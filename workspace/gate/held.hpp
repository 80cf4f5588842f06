#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {

/// What a sandbox has made of one path, in place of the host's version.
struct Change {
  /// A `base` that no file has.
  static constexpr std::string_view abandoned = "abandoned";

  bool is_abandoned() const { return base == abandoned; }
  bool is_removal() const { return mode == 0; }
  Snapshot snapshot() const { return {.mode = mode, .content = *content, .modified = modified}; }

  sys::Path path;
  mode_t mode = 0;  ///< Of a file or a link.
  std::shared_ptr<const std::string> content = std::make_shared<const std::string>();
  std::chrono::nanoseconds modified{};
  std::string base;       ///< The `Snapshot::stamp` of the host's version that it replaces.
  std::string base_text;  ///< Of git's settings: what was shown of that version.
  std::string run;
};

/// Has `write` make, replace or remove `file`. A `subject` is the path whose held change that
/// stores.
using AroundWrite = std::function<void(const sys::Path& file, const sys::Path& subject,
                                       const std::function<void()>& write)>;
inline void write_plainly(const sys::Path&, const sys::Path&, const std::function<void()>& write) {
  write();
}

/// The held changes of one profile in one project, a file for each. Several runs, and the commands
/// that review them, may have it open at once.
class HeldChanges {
 public:
  /// The profiles that have any. `state` is the project's state directory.
  static std::vector<std::string> profiles(const sys::Path& state);

  HeldChanges(const sys::Path& state, const std::string& profile);

  void observe(AroundWrite around_write) { around_write_ = std::move(around_write); }

  const sys::Path& directory() const { return directory_; }
  const std::map<sys::Path, Change>& all() const { return changes_; }
  /// Null if there is none.
  const Change* find(const sys::Path& path) const;
  /// The paths of the changes below `directory`, each before those below it.
  std::vector<sys::Path> below(const sys::Path& directory) const;
  /// Those of them directly in it.
  std::vector<sys::Path> in(const sys::Path& directory) const;
  bool has_any_in(std::string_view directory) const { return parents_.contains(directory); }

  /// In memory, until `save`. Throws `std::system_error` past the limits.
  void put(Change change);
  /// Throws if the disk does not take it.
  void save(const sys::Path& path);
  void drop(const sys::Path& path);

  /// Reads one file of `directory()` again, which someone else has written or removed. Returns the
  /// path that it is about, if any.
  sys::Path reload(const std::string& name);
  /// The files that others have written or removed, for when no event tells of them.
  std::vector<std::string> changed_files();

 private:
  void insert(Change change);
  void erase(const sys::Path& path);

  sys::Path directory_;
  AroundWrite around_write_ = write_plainly;
  std::map<sys::Path, Change> changes_;
  std::map<std::string, sys::Path> saved_;     ///< By the name of the file.
  std::map<std::string, std::string> stamps_;  ///< Of each file, as it was read or written.
  std::chrono::nanoseconds listed_at_{};       ///< The change time that the directory had then.
  std::map<std::string, std::size_t, std::less<>> parents_;
  std::size_t bytes_ = 0;
};

}  // namespace devbox::workspace
