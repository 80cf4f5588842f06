#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"

namespace devbox::netfw {

/// An address and a port, as the socket calls take them.
class SocketAddress {
 public:
  SocketAddress(const config::Address& address, std::uint16_t port);

  int family() const { return storage_.v4.sin_family; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof storage_.v4 : sizeof storage_.v6; }

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
  } storage_{};
};

struct Listener {
  config::Address address;
  std::uint16_t port;
};

/// The kernel's table of the sandbox's sockets (sock_diag). Any thread may call it.
class SocketTable {
 public:
  explicit SocketTable(SocketSource inside) : inside_(std::move(inside)) {}

  /// The inode of the socket that sends `flow`, while a process holds it.
  std::optional<std::uint32_t> inode(const Flow& flow);
  /// The listening TCP sockets, less devbox's own for the proxy.
  std::vector<Listener> listeners();

 private:
  int socket();

  SocketSource inside_;
  std::mutex mutex_;
  sys::Descriptor socket_;
};

}  // namespace devbox::netfw
