#pragma once

#include <string>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Shows the known toolchain roots, and the directories of the plan's `PATH` with what their
/// programs need to run.
void add_toolchains(Layout& layout, const Environment& host);

/// Finds the command `name` as a shell would, and shows it with its installation and interpreter.
/// Returns its path inside, or an empty one.
sys::Path add_program(Layout& layout, const std::string& name);

/// Whether the plan's `PATH` has the command. Shows nothing.
bool is_on_path(Layout& layout, const std::string& name);

}  // namespace devbox::sandbox
