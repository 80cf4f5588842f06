#pragma once

#include "config/agents/setup.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Shows the instructions that the agent reads above the project, and what those and the user's own
/// import. Tells of what the project's own import from outside it. Adds the agent's briefing.
void add_instructions(Layout& layout, const config::AgentSetup& agent);

}  // namespace devbox::sandbox
