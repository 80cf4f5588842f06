#pragma once

#include "workspace/undo/journal.hpp"

namespace devbox::workspace::undo {

/// The changes whose undoing would spoil what was done in the repository at `directory` after the
/// run, though their own files are as the run left them. `changes` are those to undo there.
std::vector<const PathChange*> find_overtaken(const RunRecord& record, const sys::Path& directory,
                                              const std::vector<const PathChange*>& changes);

/// For a `.git` file that the run made: the change to the `HEAD` that it leads to, or null.
const PathChange* head_behind(const RunRecord& record, const PathChange& pointer);

}  // namespace devbox::workspace::undo
