#pragma once

#include <string_view>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// The path in a setting of git's, with `~` expanded. Empty for a relative one.
sys::Path git_path(const Layout& layout, std::string_view value);

/// Shows a directory of the user's own hooks, and the scripts in the home that they name. If it
/// cannot be shown, and `in_force`, that stops the launch.
void add_git_hooks(Layout& layout, const Environment& host, const sys::Path& directory,
                   bool in_force);

/// Shows the scripts and data that the `command` of the hook `name` needs. If it `refuses`
/// anything, one that has to stay outside stops the launch.
void follow_git_hook(Layout& layout, const Environment& host, const std::string& name,
                     std::vector<std::string> command, bool refuses);

/// Stops the launch if the repository's own hooks are out of sight. Its settings show no host path.
void check_repository_hooks(Layout& layout, std::string_view hooks_path);

}  // namespace devbox::sandbox
