#pragma once

#include <cstdint>

#include "config/policy/network_policy.hpp"
#include "config/policy/network_settings.hpp"

namespace devbox::config {

/// The verdict on a connection to the host's `port`. It is a tunnel to localhost under each of its
/// names, so a deny for any of them refuses it. The views live as long as `settings`.
Verdict evaluate_host_port(const NetworkSettings& settings, std::uint16_t port);

/// That verdict if `access` goes to one of the policy's host ports, and else the proxy's.
Verdict evaluate_any(const NetworkPolicy& policy, const Access& access);

/// What to write in place of an allow rule for the host's localhost, which has no effect. Empty for
/// any other rule.
std::string note_on_loopback(const Rule& rule, const NetworkSettings& settings);

}  // namespace devbox::config
