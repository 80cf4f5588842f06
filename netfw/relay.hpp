#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"
#include "sys/events/acceptor.hpp"

namespace devbox::netfw {

/// Carries TCP connections from listeners in one network namespace to a port in another, with
/// back-pressure, half-close and resets. It belongs to its loop's thread.
class Relay {
 public:
  /// Told the bytes that the client and the server sent, twice a second while they grow, and
  /// when the connection is `over`.
  using Meter = std::function<void(std::uint64_t, std::uint64_t, bool over)>;

  struct Route {
    SocketSource sockets;                    ///< Of the server's namespace.
    std::vector<config::Address> addresses;  ///< Tried in order.
    std::uint16_t port;
    /// If set, sees each connection first, and refuses it by returning nothing.
    std::function<Meter(const Flow&)> admit;
  };

  explicit Relay(sys::EventLoop& loop);
  ~Relay();

  /// Returns a handle for `remove`, which closes the listener and leaves its connections open.
  int add(sys::Descriptor listener, Route route);
  void remove(int handle);
  /// Resets the connections that were admitted to `port`.
  void cut_admitted(std::uint16_t port);

  /// Whether bytes are waiting for a slow reader.
  bool is_backlogged() const;

 private:
  class Connection;

  void accept(const std::shared_ptr<const Route>& route, sys::Descriptor client);

  sys::EventLoop& loop_;
  std::map<int, sys::Acceptor> listeners_;  ///< By descriptor.
  std::list<Connection> connections_;
};

}  // namespace devbox::netfw
