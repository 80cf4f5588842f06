#pragma once

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Binds the project, its git directory and the paths that the settings grant, and lists the
/// writable ones in the plan. Throws for one that cannot be granted.
void add_grants(Layout& layout, const config::FsSettings& settings);

/// Makes a write beside the project fail where it would land in the private home or /tmp. Comes
/// after everything that is bound.
void seal_surroundings(Layout& layout);

}  // namespace devbox::sandbox
