#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "workspace/fork/base.hpp"
#include "workspace/fork/store.hpp"

namespace devbox::workspace::fork {

/// One path where the fork differs from the host. A rename is a deletion and an addition, and so is
/// a change between a directory and anything else.
struct Change {
  bool is_addition() const { return !theirs; }
  bool is_deletion() const { return !ours; }
  /// It would be made but for the host's own change.
  bool is_conflict() const { return conflict && (objection.empty() || passes); }
  bool is_blocked() const { return conflict || !objection.empty(); }
  /// Has the host keep its side, and nothing of the fork's be set aside.
  void leave_out(std::string reason);

  std::string path;
  Node ours;    ///< In the fork.
  Node theirs;  ///< On the host.
  /// The host has changed the path since the fork saw it.
  bool conflict = false;
  /// Or it builds on a commit that only this branch gets.
  std::string on_top_of;
  /// Why the change may not reach the host, if so.
  std::string objection;
  /// The objection is only that it has to pass the gate, which `passes` it if it is harmless.
  bool gated = false;
  bool passes = false;
  /// The host's content is a secret.
  bool secret = false;
  /// The objection is that a branch or the host has the change already.
  bool redundant = false;
  /// A review need not show it: it is git's own record of a commit, or the host has it.
  bool summarised = false;
  /// What the host gets in place of the fork's file, with the changes of both sides.
  std::optional<std::string> merged;
};

/// A layer beside the host as it is now.
struct Comparison {
  explicit Comparison(Layer compared);

  /// Blocks what depends on a blocked change: the deletion of a directory that has to stay, and
  /// additions in the place of what stays or below what is not made.
  void spread_blocks();
  /// Leaves out the new directories that hold only redundant changes.
  void leave_out_empty_directories();
  /// The file or link that the change brings, up to `limit` bytes.
  std::optional<std::string> content_of(const Change& change, std::size_t limit) const;

  Layer layer;
  Subtree upper;
  Subtree host;
  Base base;
  /// A directory is added before, and deleted after, what it holds.
  std::vector<Change> changes;
  /// The host's files and links of which the fork has its own version, equal or not.
  std::vector<std::string> copies;
  std::set<sys::Path> new_repositories;  ///< Filled by `screen`.
};

/// One comparison for each of the fork's layers, and one for the settings that its home shares.
std::vector<Comparison> compare(const Fork& fork);

}  // namespace devbox::workspace::fork
