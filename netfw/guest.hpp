#pragma once

/// The wire between a VM and the sandbox's network namespace, which is its router.
namespace devbox::netfw::guest {

inline constexpr const char* device = "vm0";
inline constexpr const char* router = "198.19.1.1";
inline constexpr const char* address = "198.19.1.2";
/// IPv6 gets as far as the router, which logs and refuses it.
inline constexpr const char* router_v6 = "fd19:1::1";
inline constexpr const char* address_v6 = "fd19:1::2";
inline constexpr int prefix_bits_v6 = 64;
/// Large frames are as fast as offloads, and leave the host's kernel less of the guest's to parse.
inline constexpr int frame_bytes = 65520;

}  // namespace devbox::netfw::guest
