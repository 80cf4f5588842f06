#pragma once

namespace devbox::sandbox {

/// Lets `client` list the agent's keys and sign with them. It cannot add or remove a key, lock the
/// agent, or make it load a provider library.
void filter_ssh_agent(int client, int agent);

}  // namespace devbox::sandbox
