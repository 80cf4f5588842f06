#pragma once

#include "workspace/fork/changes.hpp"

namespace devbox::workspace::fork {

/// git spreads one fact over several files. Where a conflict keeps the host's side of one of them,
/// this holds back the changes to the others, which alone would drop a branch or undo a commit.
void keep_git_consistent(Comparison& comparison);

}  // namespace devbox::workspace::fork
