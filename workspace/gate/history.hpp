#pragma once

#include <chrono>
#include <map>

#include "workspace/gate/services.hpp"
#include "workspace/git/old_objects.hpp"
#include "workspace/rules/rules.hpp"

namespace devbox::workspace {

/// What git knows of the files that a sandbox sees.
class History {
 public:
  /// Content counts as a repository's own if it was there before `launch`, and no sandbox added it.
  /// The rest must outlive it.
  History(const Plan& plan, const Rules& rules, const Services& services,
          std::chrono::nanoseconds launch)
      : plan_(plan), rules_(rules), services_(services), launch_(launch), added_(plan.locations) {}

  /// The innermost repository around `path`, unless the sandbox may not read it.
  std::optional<git::Repository> repository_of(const sys::Path& path) const;

  /// The id that the index has for `path`: empty if none, nothing if git cannot say.
  std::optional<std::string> tracked_id(const sys::Path& path);
  bool tracks_below(const sys::Path& directory) { return find_below(directory).value_or(false); }
  /// False too where there is no repository, or git cannot say.
  bool tracks_none_below(const sys::Path& directory) {
    return !find_below(directory).value_or(true);
  }
  std::optional<std::string> blob(const sys::Path& path, const std::string& id) const;
  /// Changes whenever one of those answers may.
  std::string index_stamp(const sys::Path& path) const;

  /// Whether the repository around `path`, or the project's, held `content` before the launch, and
  /// no sandbox added it.
  bool held_before(const sys::Path& path, std::string_view content);
  /// The same whoever added it.
  bool stored_before(const sys::Path& path, std::string_view content);
  /// Call it before a sandbox's file appears at `path`. It records the objects that a repository
  /// would gain by that. `index` is the open file, which only a pack's index needs.
  void note_arrival(const sys::Path& path, int index = -1);
  /// The same for an open file that may be a pack's index, under any name.
  void note_index(const sys::Path& path, int index);
  git::AddedObjects& added() { return added_; }
  /// Call it before objects of the repository around `path` are touched, packed or removed.
  void remember_objects(const sys::Path& path);

  /// Tests values against the files that were committed around `path`, which it reads on first use.
  std::function<bool(std::string_view)> committed_values(const sys::Path& path);

 private:
  struct Index {
    std::string stamp;
    std::optional<git::Tracked> files;
  };

  using ObjectTest = std::function<bool(const git::OldObjects&)>;

  std::optional<bool> find_below(const sys::Path& directory);
  bool test_old_objects(const sys::Path& path, const ObjectTest& test);
  /// Tests what the repositories have now and had at the launch, for a new object at `path`.
  bool test_present_objects(const sys::Path& path, bool lists_loose, const ObjectTest& test);
  const git::Tracked* tracked(const git::Repository& repository);
  std::vector<std::string> read_tracked_texts(const git::Repository& repository);

  const Plan& plan_;
  const Rules& rules_;
  const Services& services_;
  std::chrono::nanoseconds launch_;
  git::AddedObjects added_;
  std::map<sys::Path, Index> indexes_;            ///< By work tree.
  std::map<sys::Path, git::OldObjects> objects_;  ///< By common directory.
};

}  // namespace devbox::workspace
