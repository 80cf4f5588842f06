#pragma once

#include "config/policy/network_settings.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::runtime {

/// Makes the names and addresses that mean this machine mean the sandbox: puts them in its
/// /etc/hosts, and keeps clients from asking the proxy for them.
void add_loopback_names(sandbox::FileRequest& request, const config::NetworkSettings& network);

}  // namespace devbox::runtime
