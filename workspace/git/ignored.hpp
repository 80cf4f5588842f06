#pragma once

#include "workspace/git/repository.hpp"

namespace devbox::workspace::git {

/// Whether a pattern in the repository's ignore files names this very directory (gitignore(5)). It
/// errs towards false: the user's own ignore file is not read, and `**` counts only at the start.
bool ignores_directory(const Repository& repository, const sys::Path& directory);

}  // namespace devbox::workspace::git
