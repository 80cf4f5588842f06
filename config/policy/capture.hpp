#pragma once

#include <cstdint>
#include <string_view>

/// Addresses inside the sandbox that the ruleset, the proxy and the environment agree on.
namespace devbox::config::capture {

/// The DNS server's answers come from this /16 of the benchmarking range (RFC 2544).
inline constexpr std::string_view synthetic_range = "198.18.0.0/16";

/// The name server in resolv.conf, and the proxy for guests and containers. No interface has this
/// address: the ruleset redirects it like any other, so no port of the sandbox is taken.
inline constexpr std::string_view gateway = "198.19.0.1";
inline constexpr std::uint16_t proxy_port = 3128;

}  // namespace devbox::config::capture
