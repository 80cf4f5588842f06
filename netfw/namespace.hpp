#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "sys/descriptor.hpp"

namespace devbox::netfw {

/// Brings up loopback in the caller's new network namespace, and routes everything to it, so that
/// every packet meets the ruleset and none fails unseen for want of a route.
void configure_namespace();

/// Makes the device that pasta attaches to, in the caller's network namespace. One that pasta made
/// would go with it, and its exit would wait out RCU grace periods. False, with errno set, on
/// failure.
bool make_pasta_device();
bool is_pasta_device_up();

/// Makes the device that a VM is wired to, and the caller's network namespace its router.
sys::Descriptor open_guest_device();

/// Loads a script in one transaction, in the caller's network namespace.
void load_ruleset(const std::string& script);

/// socket(2) in the sandbox's network namespace. Any thread may call it. Throws on failure.
using SocketSource = std::function<sys::Descriptor(int domain, int type, int protocol)>;

/// The non-blocking sockets to which the ruleset redirects TCP and DNS.
sys::Descriptor open_proxy_listener(const SocketSource& inside);
sys::Descriptor open_dns_socket(const SocketSource& inside);

}  // namespace devbox::netfw
