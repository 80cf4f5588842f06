#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "sandbox/files/plan.hpp"
#include "sandbox/git/contents.hpp"
#include "sandbox/guard/lull.hpp"
#include "sandbox/guard/mounter.hpp"
#include "sandbox/guard/names.hpp"
#include "sandbox/guard/report.hpp"

namespace devbox::sandbox {

/// What the parts of one run's guard share.
struct Site {
  explicit Site(const FilePlan& file_plan);

  /// The outermost guarded tree around `path`, or an empty path.
  sys::Path root_of(const sys::Path& path) const;
  bool is_writable(const sys::Path& path) const;
  /// The innermost repository around `path`, if the sandbox sees it.
  std::optional<git::Repository> repository_of(const sys::Path& path) const;
  /// The `.git` file of the work tree that has `linked` for its git directory, if the sandbox
  /// cannot see it. git would prune such a work tree.
  std::optional<sys::Path> unseen_marker(const sys::Path& linked) const;
  /// Whether that work tree is there, and names `linked` in turn.
  bool has_unseen_work_tree(const sys::Path& linked) const;
  /// The index of the repository around `path`, as of the first call since `indexes` was emptied.
  /// Null without a repository.
  const git::Index* index_of(const sys::Path& path);
  bool is_tracked(const sys::Path& path);
  /// Whether a git is writing the index that `path` belongs in.
  bool is_index_locked(const sys::Path& path) const;
  /// The names that `paths` have in each index.
  std::map<const git::Index*, std::vector<std::string>> by_index(
      const std::vector<sys::Path>& paths);
  /// The content that git has for those of `paths` that it tracks, with CRLF if the file differs
  /// from it only by that.
  std::map<sys::Path, std::string> committed(const std::vector<sys::Path>& paths);
  /// Fills `old_objects` the first time, which takes too long for the launch itself.
  void note_old_objects();

  const FilePlan& files;
  const GuardPlan& plan = files.guards;
  const PathGlobs hide{plan.hide, plan.locations.project};
  const std::string run = config::new_run_id();
  const std::chrono::nanoseconds started;
  Report report{plan.locations};
  std::optional<Mounter> mounter;  ///< Once the sandbox stands.
  Lull lull;
  /// Held while the guard has an index locked. A git inside waits for it, since it would give up.
  std::mutex index_turn;
  std::map<sys::Path, git::Index> indexes;
  /// What the project's repository held at launch, whatever git has repacked or touched since.
  std::optional<git::OldObjects> old_objects;
  /// The rules of the files that repositories name as `core.excludesFile`.
  std::string excludes;
  sys::Path git_settings;  ///< Where `keep_out_of_git` writes, once it has.
};

}  // namespace devbox::sandbox
