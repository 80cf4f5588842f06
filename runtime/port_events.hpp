#pragma once

#include <map>
#include <mutex>

#include "config/policy/network_settings.hpp"
#include "netfw/ports.hpp"
#include "runtime/proxy/process.hpp"

namespace devbox::runtime {

/// Which of a run's host ports its deny rules close. Any thread may call it.
class ClosedHostPorts {
 public:
  struct Denial {
    config::Reason reason;
    std::string rule;
  };

  explicit ClosedHostPorts(const config::NetworkSettings& launched) : ports_(launched.host_ports) {
    update(launched);
  }

  /// Takes the denies of `settings`, and returns the ports that they close.
  std::vector<std::uint16_t> update(const config::NetworkSettings& settings);
  std::optional<Denial> find(std::uint16_t port) const;

 private:
  const std::vector<std::uint16_t> ports_;
  mutable std::mutex mutex_;
  std::map<std::uint16_t, Denial> denials_;
};

/// Logs what crosses by port through `proxy`, whose thread owns the log, before it crosses.
netfw::PortEvents logged_port_events(
    ProxyProcess& proxy, const ClosedHostPorts& closed,
    std::function<std::optional<audit::Process>(const netfw::Flow&)> owner_of,
    std::function<void(const std::string&)> notify);

}  // namespace devbox::runtime
