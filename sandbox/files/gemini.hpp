#pragma once

#include "config/agents/setup.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Starts Gemini CLI with the user's word on whether this project is trusted, and on no other.
void seed_gemini_trust(Layout& layout, const config::AgentSetup& gemini);

}  // namespace devbox::sandbox
