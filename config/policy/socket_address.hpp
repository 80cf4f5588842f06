#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>

#include "config/policy/address.hpp"

namespace devbox::config {

/// An address and a port, as the socket calls take and give them.
class SocketAddress {
 public:
  /// For a call to fill in.
  SocketAddress() = default;
  SocketAddress(const Address& address, std::uint16_t port);
  /// Copies an IPv4 or IPv6 address; nothing for null and for other families.
  static std::optional<SocketAddress> from(const sockaddr* address);
  /// `end` is `::getsockname` or `::getpeername`.
  static SocketAddress of(int socket, decltype(::getsockname) end);

  Address address() const;
  std::uint16_t port() const { return ntohs(storage_.v4.sin_port); }
  int family() const { return storage_.v4.sin_family; }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof storage_.v4 : sizeof storage_.v6; }

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
  } storage_{};
};

/// The packets of one socket in the sandbox, with the destination that the socket asked for.
struct Flow {
  bool tcp;  ///< Else UDP.
  Address source;
  std::uint16_t source_port;
  Address destination;
  std::uint16_t destination_port;
};

}  // namespace devbox::config
