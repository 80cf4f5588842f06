#pragma once

#include <functional>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Shows the user's own set-up of each active agent, and what its settings name.
void add_agents(Layout& layout, const config::Settings& settings, const Environment& host);

/// Puts the agents' settings into the private home. Call it once the plan's variables hold the
/// stand-ins. `stand_in_end` gives the end of the stand-in whose secret has that end, or nothing.
void write_agent_settings(FilePlan& plan, const config::Settings& settings,
                          const std::function<std::string(std::string_view)>& stand_in_end);

}  // namespace devbox::sandbox
