#pragma once

#include <map>
#include <string>

#include "workspace/fork/base.hpp"
#include "workspace/fork/store.hpp"
#include "workspace/rules/rules.hpp"

/// A repository's HEAD, index and references. They make sense only together, so a fork keeps them
/// as they were when it began: with the host's newer HEAD over its own index, its next commit would
/// undo the host's.
namespace devbox::workspace::fork {

/// One repository, by its paths in a layer.
struct GitDirectory {
  /// Whether git keeps its position at `path`: the state, its logs, or a merge or rebase under way.
  bool has_state_at(const std::string& path) const;

  std::string common;
  std::string own;  ///< Has HEAD and the index. Another for a linked work tree.
};

/// The repositories that the host had in the layer, the inner ones first.
std::vector<GitDirectory> git_directories(const Layer& layer, const Base& base,
                                          const sys::Path& project);

/// The content of each file of the state, by its path in the layer.
class GitState {
 public:
  /// Reads `trees` as an overlay does, the lowest first. Throws past the limit.
  GitState(GitDirectory directory, std::initializer_list<const Subtree*> trees);

  /// An index that git has only refreshed is the same.
  bool is_same_as(const GitState& other) const;
  bool is_empty() const { return files_.empty(); }
  bool is_reftable() const;
  const std::map<std::string, std::string>& files() const { return files_; }

  /// Makes `root` a git directory with this state. Returns the one in it that has HEAD.
  sys::Path write_repository(const sys::Path& root) const;

 private:
  void lay_over(const Subtree& tree, const std::string& path, const Node& node);
  void erase_within(const std::string& path);

  GitDirectory directory_;
  std::map<std::string, std::string> files_;
  std::size_t bytes_ = 0;
};

/// Puts the host's present state of each repository into the layer's lower directory. One of which
/// `rules` would hide or mask a part is left alone.
void pin_git_state(const Layer& layer, const Base& base, const sys::Path& project,
                   const Rules& rules);

}  // namespace devbox::workspace::fork
