#pragma once

#include <span>
#include <string>
#include <vector>

#include "workspace/plan.hpp"

namespace devbox::workspace {

/// Takes over what version 1 of a project's state has and today's lacks: notices that a killed run
/// left, marks in git's index, and the private copy of Claude Code's local settings. Each is done
/// once. Returns what to tell the user. No program is run from below `writable`.
std::vector<std::string> upgrade_state(const Plan& plan, std::span<const sys::Path> writable);

}  // namespace devbox::workspace
