#pragma once

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Gives Corepack the user's default versions, and shows read-only the package manager that it has
/// already downloaded for the project, so that a run without a network has it too.
void add_corepack(Layout& layout, const Environment& host);

}  // namespace devbox::sandbox
