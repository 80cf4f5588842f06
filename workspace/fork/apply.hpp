#pragma once

#include "workspace/fork/changes.hpp"

namespace devbox::workspace::fork {

/// Makes on the host each change that is not blocked, and waits for the disk. Every file is either
/// as it was or as in the fork at all times, so a new comparison after an interruption finds the
/// rest. Throws at a path that the host has changed since the comparison.
/// Returns how many changes it made.
std::size_t apply(const Comparison& comparison);

/// Makes `name` in `directory` a copy of the fork's own file or link. Holes stay holes.
void copy_out(const Subtree& upper, const Change& change, int directory, const char* name);

}  // namespace devbox::workspace::fork
