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
  /// Content counts as a repository's own if it was there before `launch`. The rest must outlive
  /// it.
  History(const Plan& plan, const Rules& rules, const Services& services,
          std::chrono::nanoseconds launch)
      : plan_(plan), rules_(rules), services_(services), launch_(launch) {}

  /// The innermost repository around `path`, unless the sandbox may not read it.
  std::optional<git::Repository> repository_of(const sys::Path& path) const;

  /// The id that the index has for `path`: empty if none, nothing if git cannot say.
  std::optional<std::string> tracked_id(const sys::Path& path);
  bool tracks_below(const sys::Path& directory);
  std::optional<std::string> blob(const sys::Path& path, const std::string& id) const;
  /// Changes whenever one of those answers may.
  std::string index_stamp(const sys::Path& path) const;

  /// Whether the repository around `path`, or the project's, held `content` before the launch.
  bool held_before(const sys::Path& path, std::string_view content);
  /// Call it before objects of the repository around `path` are touched, packed or removed.
  void remember_objects(const sys::Path& path);

  /// Tests values against the files that were committed around `path`, which it reads on first use.
  std::function<bool(std::string_view)> committed_values(const sys::Path& path);

 private:
  struct Index {
    std::string stamp;
    std::optional<git::Tracked> files;
  };

  const git::Tracked* tracked(const git::Repository& repository);
  std::vector<std::string> read_tracked_texts(const git::Repository& repository);

  const Plan& plan_;
  const Rules& rules_;
  const Services& services_;
  std::chrono::nanoseconds launch_;
  std::map<sys::Path, Index> indexes_;            ///< By work tree.
  std::map<sys::Path, git::OldObjects> objects_;  ///< By common directory.
};

}  // namespace devbox::workspace
