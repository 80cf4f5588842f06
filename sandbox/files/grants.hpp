#pragma once

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Binds the project, its git directory and the paths that the settings grant, and lists the
/// writable ones in the plan. Throws for one that cannot be granted.
void add_grants(Layout& layout, const config::FsSettings& settings);

/// Shows a directory that the user's settings of a tool name, read-only and with its secrets
/// masked. `path` has no links. False if it holds the project or a directory of the sandbox's own.
bool grant_named_directory(Layout& layout, const sys::Path& path);

/// Makes a write beside the project fail where it would land in the private home or /tmp. Comes
/// after everything that is bound.
void seal_surroundings(Layout& layout);

}  // namespace devbox::sandbox
