#pragma once

#include "workspace/fork/changes.hpp"
#include "workspace/gate/gate.hpp"

/// A fork's changes reach the host as a run's do: those to guarded and secret files through the
/// gate. It is one for a writable project, and has seen the survey.
namespace devbox::workspace::fork {

/// Objects to each change that may not simply be made, and marks the files whose content on the
/// host is secret. It changes no file.
void screen(std::vector<Comparison>& comparisons, Gate& gate);

/// After all merges: blocks what depends on a blocked change, and keeps git's history whole.
void settle_blocks(std::vector<Comparison>& comparisons);

/// Before `apply`: the host's files that the changes turn into hooks or settings pass the gate.
void guard_new_repositories(const Comparison& comparison, Gate& gate);

/// After `apply`. Returns how many of the gated changes were made. The others are held.
std::size_t pass_through_gate(const Comparison& comparison, Gate& gate);

/// One side of a change, with its content up to `limit`. A directory counts as nothing.
Snapshot snapshot_of(const Subtree& tree, const std::string& path, const Node& node,
                     std::size_t limit);

/// Records the git objects that the host is about to get from the fork.
void note_objects(const Comparison& comparison, Gate& gate);

}  // namespace devbox::workspace::fork
