#pragma once

#include <memory>

#include "workspace/fork/file_merge.hpp"
#include "workspace/gate/gate.hpp"

namespace devbox::workspace::fork {

/// Brings what a fork did in one repository together with what the host did. If the host has left
/// its HEAD, index and references alone, the fork's files replace them. Otherwise those files are
/// dropped from the changes, and git moves each reference.
class RepositoryMerge {
 public:
  /// Plans the merge of each repository, and adapts the screened `comparisons` to it. With
  /// `files_only` the commits stay in the fork. It changes nothing on the host.
  static std::vector<RepositoryMerge> plan(std::vector<Comparison>& comparisons, Gate& gate,
                                           std::span<const sys::Path> writable,
                                           const std::string& fork, bool files_only);

  /// After the layers are applied, which bring the fork's objects. It can be repeated.
  void apply(Gate& gate) const;

  /// What becomes of each reference.
  std::vector<std::string> lines;
  /// What keeps the fork's commits off the host's branch. Applying puts them on `spare_branch`.
  std::vector<std::string> conflicts;
  std::string spare_branch;
  /// Why the commits cannot be applied, if so.
  std::string failure;

 private:
  struct Update {
    std::string name;
    std::string from;
    std::string to;
  };

  RepositoryMerge(Comparison& store, GitDirectory directory, std::string fork);

  void prepare(std::span<const sys::Path> writable, bool files_only);
  void keep_objects();
  void plan_references();
  void plan_head();
  bool merge_heads();
  std::string keep_on_spare(const std::string& id, const std::string& name);
  void update(const std::string& name, const std::string& to, const std::string& what);
  void say(const std::string& name, const std::string& what);

  Comparison* store_;  ///< The layer with the git directory.
  GitDirectory directory_;
  std::string fork_;
  std::string label_;  ///< Of a repository that is not the project's own.
  std::optional<WorkTree> work_tree_;
  std::unique_ptr<ScratchRepository> git_;

  bool replaces_files_ = false;
  std::optional<References> pinned_;  ///< Forks of the first format have none.
  References ours_;
  References theirs_;

  std::vector<Update> updates_;
  std::vector<std::pair<std::string, std::string>> new_stashes_;
  std::string new_head_;   ///< The commit that the host is to have checked out, if another.
  bool switches_ = false;  ///< The host goes to the fork's branch.
};

}  // namespace devbox::workspace::fork
