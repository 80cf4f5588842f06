#pragma once

#include <optional>

#include "netfw/packet_log.hpp"
#include "netfw/ports.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/port_events.hpp"
#include "runtime/proxy/process.hpp"
#include "sandbox/backend.hpp"

namespace devbox::runtime {

/// devbox's side of a live run's network: the proxy's serving, the ports and the firewall's
/// reports. The last two work on an event loop, which must have stopped before this ends.
class RunNetwork {
 public:
  /// Starts `proxy`, and stops it at its own end. It adds the finding of owners to `services`.
  RunNetwork(sys::EventLoop& loop, const RunPlan& plan, sandbox::Helper& helper,
             sandbox::Sandbox& sandbox, ProxyProcess& proxy, BrokerServices services,
             std::function<void(const std::string&)> notify);

  netfw::Ports& ports() { return ports_; }
  netfw::PacketLog& packets() { return packets_; }

  /// Puts reloaded rules in force, in the firewall, the proxy and the ports. The mode stays.
  void reload(const config::NetworkPolicy& policy);

 private:
  struct Stop {
    void operator()(ProxyProcess* proxy) const { proxy->stop(); }
  };
  using Serving = std::unique_ptr<ProxyProcess, Stop>;

  Serving start(ProxyProcess& proxy, BrokerServices services);
  std::optional<audit::Process> owner_of(const netfw::Flow& flow);
  void record(const netfw::Flow& flow, bool passed);

  const RunPlan& plan_;
  sandbox::Helper& helper_;
  sandbox::Sandbox& sandbox_;
  netfw::SocketSource inside_;  ///< Where the ruleset is.
  Serving proxy_;
  netfw::PacketLog packets_;
  ClosedHostPorts closed_;
  netfw::Ports ports_;
};

}  // namespace devbox::runtime
