#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "workspace/fork/git_state.hpp"
#include "workspace/git/confined_git.hpp"

namespace devbox::workspace::fork {

/// What a state says. An empty id stands for a reference that is not there, here and below.
struct References {
  std::string id_of(const std::string& name) const;

  std::map<std::string, std::string> ids;  ///< Without the symbolic ones.
  std::string branch;                      ///< HEAD's, in full. Empty if it is detached.
  std::string head;
  std::vector<std::pair<std::string, std::string>> stashes;  ///< Id and subject, oldest first.
};

struct TreeEntry {
  bool operator==(const TreeEntry&) const = default;

  mode_t mode = 0;  ///< Zero if there is none.
  std::string id;
};

/// The paths at which two trees differ, with the entry of each.
using TreeDiff = std::map<std::string, std::pair<TreeEntry, TreeEntry>>;

struct TreeMerge {
  std::string tree;
  bool clean = false;
  std::set<std::string> conflicts;
};

/// A temporary repository with the objects of the host and of the fork, in which git answers
/// questions and merges. Each call throws if git fails.
class ScratchRepository {
 public:
  /// `attributes` are those of the host's work tree, which say how files merge.
  ScratchRepository(const Layer& layer, const GitDirectory& directory,
                    std::span<const sys::Path> writable, const std::string& attributes);
  ScratchRepository(const ScratchRepository&) = delete;
  ~ScratchRepository();

  References read(const GitState& state);
  bool is_ancestor(const std::string& older, const std::string& newer) const;
  /// Empty if they have none.
  std::string merge_base(const std::string& left, const std::string& right) const;
  TreeDiff diff(const std::string& from, const std::string& to) const;
  std::string blob(const std::string& id) const;
  /// The output of any other command, without its last line break.
  std::string ask(const std::vector<std::string>& arguments, std::string_view input = {}) const;

  /// Needs git 2.38. With an older one, no merge is clean.
  TreeMerge merge(const std::string& left, const std::string& right, bool for_host) const;
  /// By the committer of the last parent.
  std::string commit(const std::string& tree, const std::string& first, const std::string& last,
                     const std::string& message) const;
  /// A layer with the objects of those commits, and of the merges that were made `for_host`.
  Layer new_objects() const { return {Layer::Kind::repository, common_, root_ / "kept"}; }

  /// Whether the host's index can go from one commit to the other with what is staged in it.
  bool index_can_move(const std::string& from, const std::string& to) const;
  /// These change the host's repository, under git's own locks.
  void move_index(const std::string& from, const std::string& to) const;
  void change_host(const std::vector<std::string>& arguments, std::string_view input = {}) const;

 private:
  git::ConfinedGit git_for_host() const;
  git::ConfinedGit git_on_host(bool writes) const;
  std::string tree_of(const std::string& commit) const;

  sys::Path common_;
  sys::Path own_;
  sys::Path root_;
  git::ConfinedGit git_;
  int states_ = 0;
};

}  // namespace devbox::workspace::fork
