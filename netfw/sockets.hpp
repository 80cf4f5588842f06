#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"

namespace devbox::netfw {

/// An address and a port, as the socket calls take them.
class SocketAddress {
 public:
  SocketAddress(const config::Address& address, std::uint16_t port);
  /// `end` is `::getsockname` or `::getpeername`.
  static SocketAddress of(int socket, decltype(::getsockname) end);

  config::Address address() const;
  std::uint16_t port() const { return ntohs(storage_.v4.sin_port); }
  int family() const { return storage_.v4.sin_family; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof storage_.v4 : sizeof storage_.v6; }

 private:
  SocketAddress() = default;

  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
  } storage_{};
};

/// A non-blocking TCP listener. Empty, with errno set, if the address cannot be had.
sys::Descriptor listen_at(const SocketSource& sockets, const SocketAddress& address);

/// The kernel's table of the sandbox's sockets (sock_diag). Any thread may call it.
class SocketTable {
 public:
  explicit SocketTable(SocketSource inside) : inside_(std::move(inside)) {}

  /// The inode of the socket that sends `flow`, while a process holds it.
  std::optional<std::uint32_t> inode(const Flow& flow);
  /// The ports of the listening TCP sockets, less the proxy's.
  std::set<std::uint16_t> listening_ports();

 private:
  int socket();
  std::optional<std::uint32_t> look_up(const Flow& flow);

  SocketSource inside_;
  std::mutex mutex_;
  sys::Descriptor socket_;
  sys::Descriptor conntrack_;
};

}  // namespace devbox::netfw
