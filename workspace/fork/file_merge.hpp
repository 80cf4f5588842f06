#pragma once

#include "workspace/fork/changes.hpp"
#include "workspace/fork/scratch_repository.hpp"

namespace devbox::workspace::fork {

/// A repository's checked-out files, among the changes of a layer. Only ordinary files merge:
/// the host's side of a masked one must not become part of what a sandbox can read.
class WorkTree {
 public:
  /// `root` is its path in the layer. `comparison` and `rules` must outlive it.
  WorkTree(Comparison& comparison, std::string root, const Rules& rules)
      : comparison_(comparison), root_(std::move(root)), rules_(rules) {}

  std::string attributes() const;
  bool has_conflicts() const;
  /// The layer's path for one of git's.
  std::string path_of(const std::string& name) const { return join(root_, name); }

  /// Merges the files that both sides have changed, committed or not, as git would. The commits are
  /// those that each side has checked out, and `base` is the one that the fork began with.
  void merge(const ScratchRepository& git, const std::string& base, const std::string& ours,
             const std::string& theirs);

  /// Keeps from the host what the fork has `committed`, so that git can merge or check out the
  /// branch later. What the fork has done to those files since is a conflict.
  void leave_to_branch(const TreeDiff& committed, const std::string& branch);

 private:
  /// By git's name for them, without directories.
  std::map<std::string, Change*> changes() const;
  bool can_merge(const Change& change) const;
  bool follow_rename(const std::string& name, const TreeEntry& ours, const TreeEntry& theirs,
                     std::vector<Change>& targets) const;

  Comparison& comparison_;
  std::string root_;
  const Rules& rules_;
};

}  // namespace devbox::workspace::fork
