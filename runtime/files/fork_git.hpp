#pragma once

#include "sandbox/files/plan.hpp"

namespace devbox::runtime {

/// An overlay that a user mounts cannot rename a directory of the layer below, and answers `EXDEV`.
/// `mv` and the package managers then copy, but `git mv` gives up. This puts a `git` first on
/// `PATH` that has the overlay copy such a directory beforehand.
void let_git_move_directories(sandbox::FilePlan& plan);

}  // namespace devbox::runtime
