#pragma once

#include "config/agents/setup.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Finds the editor that has this project open and announces itself to Claude Code. With `connect`
/// it sets the plan's `editor`, and announces devbox in its place inside.
void add_editor(Layout& layout, const config::AgentSetup& claude, const Environment& host,
                bool connect);

}  // namespace devbox::sandbox
