#pragma once

#include <vector>

#include "sys/file.hpp"

namespace devbox::config {

/// The other work trees of the repository at `work_tree`. Anyone can write a `.git` file or a
/// repository's list, so a linked work tree counts only if it and the repository name each other.
std::vector<sys::Path> other_work_trees(const sys::Path& work_tree);

}  // namespace devbox::config
