#pragma once

#include <string_view>

namespace devbox::workspace::git {

/// Whether the bytes of two index files differ in nothing but the file status that they cache, as
/// after `git status`. It runs no git, and is false where it cannot tell, as for a split index.
bool is_refresh_of(std::string_view later, std::string_view earlier);

}  // namespace devbox::workspace::git
