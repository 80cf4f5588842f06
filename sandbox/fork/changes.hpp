#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/fork/base.hpp"
#include "sandbox/fork/store.hpp"

namespace devbox::sandbox::fork {

/// One path where the fork differs from the host. A rename is a deletion and an addition, and so is
/// a change between a directory and anything else.
struct Change {
  bool is_addition() const { return !theirs; }
  bool is_deletion() const { return !ours; }
  bool is_blocked() const { return conflict || (!objection.empty() && !instead); }

  std::string path;
  Node ours;    ///< In the fork.
  Node theirs;  ///< On the host.
  /// The host has changed the path since the fork saw it.
  bool conflict = false;
  /// Why the change may not reach the host, if so.
  std::string objection;
  /// What the host's file is to hold in place of the fork's content. With an objection, this is
  /// the harmless part.
  std::optional<std::string> instead;
  /// The host's content is a secret.
  bool secret = false;
};

/// A layer beside the host as it is now.
struct Comparison {
  explicit Comparison(Layer compared);

  /// Blocks what depends on a blocked change: the deletion of a directory that has to stay, and
  /// additions in the place of what stays or below what is not made.
  void spread_blocks();

  Layer layer;
  Subtree upper;
  Subtree host;
  Base base;
  /// A directory is added before, and deleted after, what it holds.
  std::vector<Change> changes;
  /// The host's files and links of which the fork has its own version, equal or not.
  std::vector<std::string> copies;
};

}  // namespace devbox::sandbox::fork
