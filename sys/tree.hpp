#pragma once

#include <cstdint>

#include "sys/file.hpp"

/// Trees that a sandbox has written: no link is followed, not even on the way to `path`, and no
/// depth or length of path is too great. Nothing may change the tree meanwhile.
namespace devbox::sys {

/// The disk space that `path` and all readable entries below it take. Zero if it is missing.
std::uint64_t tree_bytes(const Path& path);

/// Removes `path` and all below it, whatever their modes. A missing one is no error.
void remove_tree(const Path& path);

}  // namespace devbox::sys
