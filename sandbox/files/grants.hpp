#pragma once

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Binds the project, its git directory and the paths that the settings grant, and lists the
/// writable ones in the plan. Throws for one that cannot be granted.
void add_grants(Layout& layout, const config::FsSettings& settings);

/// Whether the directory `path`, which has no links, holds the project, a store, or a directory of
/// the sandbox's own.
bool holds_private_files(const Layout& layout, const sys::Path& path);

/// Shows a directory that the user's settings of a tool name, read-only and with its secrets
/// masked. False if it holds private files.
bool grant_named_directory(Layout& layout, const sys::Path& path);

/// Makes a write beside the project fail where it would land in the private home or /tmp. Comes
/// after everything that is bound.
void seal_surroundings(Layout& layout);

}  // namespace devbox::sandbox
