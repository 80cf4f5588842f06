#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "sys/file.hpp"

/// Trees that a sandbox has written: no link is followed, not even on the way to `path`, and no
/// depth or length of path is too great. Nothing may change the tree meanwhile.
namespace devbox::sys {

/// Opens `path` as a process whose root is the directory `root` would: here links are followed, and
/// none leads out. An empty descriptor, with errno set, on failure.
Descriptor open_in_root(int root, const Path& path, int flags);

/// The disk space that `path` and all readable entries below it take. Zero if it is missing.
std::uint64_t tree_bytes(const Path& path);

/// Calls `visit` with the directory, the name and the status of `path` and of each entry below it.
/// A directory comes before its entries.
void visit_tree(const Path& path,
                const std::function<void(int, const std::string&, const struct stat&)>& visit);

/// Removes `path` and all below it, whatever their modes. A missing one is no error.
void remove_tree(const Path& path);
void remove_tree(int start, const Path& path);

}  // namespace devbox::sys
