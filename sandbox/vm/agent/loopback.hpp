#pragma once

#include <cstdint>

#include "sys/descriptor.hpp"

/// Non-blocking TCP sockets on this machine's own addresses. Each is empty on failure.
namespace devbox::sandbox::vm {

/// `address` is IPv4 or IPv6, as text.
sys::Descriptor listen_on(const char* address, std::uint16_t port);
sys::Descriptor connect_to(const char* address, std::uint16_t port);
sys::Descriptor accept_from(int listener);

std::uint16_t own_port(int socket);
std::uint16_t peer_port(int socket);

}  // namespace devbox::sandbox::vm
