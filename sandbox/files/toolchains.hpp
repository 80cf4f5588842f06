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

/// Finds it the same way, and shows nothing.
sys::Path find_on_path(Layout& layout, const std::string& name);

/// The program that the `#!` line of `script` names, directly or through `env`.
std::string interpreter_of(const sys::Path& script);

/// The outermost node_modules around `program`, or else itself.
sys::Path package_around(const sys::Path& program);

}  // namespace devbox::sandbox
