#pragma once

#include <map>
#include <set>

#include "netfw/relay.hpp"
#include "netfw/sockets.hpp"

namespace devbox::config {
struct NetworkSettings;
}

namespace devbox::netfw {

struct PortEvents {
  /// Puts a publication on record. False if it cannot be, and then there is none.
  std::function<bool(std::uint16_t port, std::uint16_t host_port)> published;
  /// The same for a connection to one of the host's ports, which may also be denied.
  std::function<Relay::Meter(const Flow&)> reached_host;
  /// Something for the user.
  std::function<void(const std::string&)> notify;
};

/// The ports that cross the sandbox's edge: the host's that it may reach, and its own that are
/// published on the host's 127.0.0.1. devbox relays them all, since pasta can neither add one to a
/// live run nor, in every version, reach a server that listens on loopback or on ::1 alone.
/// It works on an event loop, and any other thread may call it.
class Ports {
 public:
  /// The ports on which something listens inside. May throw.
  using ListPorts = std::function<std::set<std::uint16_t>()>;

  /// Opens what the settings declare, and throws if a port is taken.
  Ports(sys::EventLoop& loop, const config::NetworkSettings& settings, SocketSource inside,
        ListPorts listening, PortEvents events);

  /// Throws if `host_port` is taken, or if the mode is `deny`.
  void publish(std::uint16_t port, std::uint16_t host_port);
  /// False if `port` was not published.
  bool withdraw(std::uint16_t port);
  /// Resets the open connections to the host's `port`.
  void cut_host_port(std::uint16_t port);
  /// Also publishes the one port that `callback` names, while something listens there. It must be
  /// one that the kernel picks, so the sandbox cannot pose as a well-known service.
  void follow_login(std::function<std::uint16_t()> callback);
  /// The host's port for each published port.
  std::map<std::uint16_t, std::uint16_t> published();
  /// On the loop: a connection to `port` was refused inside. Says so if the host has that port.
  void explain_refusal(std::uint16_t port);
  /// Once the loop has stopped: runs it until what the command wrote before its end has crossed.
  void drain();

 private:
  struct Publication {
    std::uint16_t host_port;
    int handle;
    bool follows_listener;
  };

  void open(std::uint16_t port, std::uint16_t host_port, bool follows_listener);
  void open_host_port(std::uint16_t port);
  void scan_later();
  void scan();
  bool is_for_login(std::uint16_t port) const;
  bool is_wanted(std::uint16_t port) const;
  void offer(std::uint16_t port);
  void tell(std::uint16_t port, const std::string& notice);

  sys::EventLoop& loop_;
  const config::NetworkSettings& settings_;
  SocketSource inside_;
  ListPorts listening_;
  PortEvents events_;
  Relay relay_{loop_};
  sys::Timer scan_timer_{loop_};
  std::function<std::uint16_t()> login_callback_;
  std::uint16_t login_port_ = 0;
  std::map<std::uint16_t, Publication> publications_;
  std::set<std::uint16_t> withdrawn_;
  std::set<std::uint16_t> mentioned_;
  std::set<std::uint16_t> refused_;
};

}  // namespace devbox::netfw
