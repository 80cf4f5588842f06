#pragma once

#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::workspace {

/// Whether one of `globs`, read as `PathGlobs` reads them, may match a name below `one` and miss
/// the same name below `other`. It looks at no file.
bool matches_more_below(const std::vector<std::string>& globs, const sys::Path& project,
                        const sys::Path& one, const sys::Path& other);

}  // namespace devbox::workspace
