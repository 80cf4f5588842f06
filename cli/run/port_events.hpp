#pragma once

#include "cli/run/proxy/process.hpp"
#include "netfw/ports.hpp"

namespace devbox::cli {

/// Logs what crosses by port through `proxy`, whose thread owns the log, before it crosses.
netfw::PortEvents logged_port_events(
    ProxyProcess& proxy, std::function<std::optional<audit::Process>(const netfw::Flow&)> owner_of,
    std::function<void(const std::string&)> remark);

}  // namespace devbox::cli
