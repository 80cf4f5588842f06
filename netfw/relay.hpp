#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"

namespace devbox::netfw {

/// Carries TCP connections from listeners in one network namespace to a port in another, with
/// back-pressure, half-close and resets. It never blocks, and is for one thread at a time.
class Relay {
 public:
  /// Told the bytes that the client and the server sent, when a connection is over.
  using Closed = std::function<void(std::uint64_t, std::uint64_t)>;

  struct Route {
    SocketSource sockets;                    ///< Of the server's namespace.
    std::vector<config::Address> addresses;  ///< Tried in order.
    std::uint16_t port;
    /// If set, sees each connection first, and refuses it by returning nothing.
    std::function<Closed(const Flow&)> admit;
  };

  Relay();
  ~Relay();

  /// Returns a handle for `remove`, which closes the listener and leaves its connections open.
  int add(sys::Descriptor listener, Route route);
  void remove(int handle);
  /// Resets the connections that were admitted to `port`.
  void cut_admitted(std::uint16_t port);

  /// Readable while `step` has something to do.
  int signal() const { return events_.get(); }
  void step();
  /// Whether bytes are waiting for a slow reader.
  bool is_backlogged() const;

 private:
  struct Entrance {
    sys::Descriptor listener;
    std::shared_ptr<const Route> route;
  };
  struct Link;

  void accept(const Entrance& entrance);
  bool dial(Link& link);
  bool advance(Link& link);
  bool move(Link& link, int from);
  void watch(int operation, int fd, int handle) const;

  sys::Descriptor events_;
  /// Both are keyed by a descriptor that they own: the listener's, and the client's.
  std::map<int, Entrance> entrances_;
  std::map<int, std::unique_ptr<Link>> links_;
};

}  // namespace devbox::netfw
