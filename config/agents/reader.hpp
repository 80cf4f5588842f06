#pragma once

#include <functional>
#include <span>
#include <string>

#include "config/agents/setup.hpp"
#include "config/policy/settings.hpp"

namespace devbox::config {

/// `agent`, which has only its name and profile, with the user's own settings read. `settings` gets
/// the report and the secrets' values. `merge` takes each layer with the servers and tokens that
/// they name. `arguments` are the agent's. A file that is reached through `writable` opens nothing.
AgentSetup read_agent_setup(const AgentSetup& agent, std::span<const std::string> arguments,
                            std::span<const sys::Path> writable, const Locations& locations,
                            Settings& settings, const std::function<void(const Document&)>& merge);

}  // namespace devbox::config
