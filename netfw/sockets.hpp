#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"

namespace devbox::netfw {

using config::SocketAddress;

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
