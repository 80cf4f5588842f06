#pragma once

#include <optional>

#include "cli/run/plan.hpp"
#include "netfw/packet_log.hpp"
#include "netfw/ports.hpp"
#include "netfw/sockets.hpp"
#include "proxy/proxy.hpp"
#include "sandbox/helper.hpp"
#include "sandbox/owners.hpp"

namespace devbox::cli {

/// devbox's side of a live run's network: the log, the proxy, the ports and the firewall's reports.
/// It starts threads.
class RunNetwork {
 public:
  /// `setup` comes with what the launch has made (policy, authority, roots), and is completed
  /// here. `processes` is the sandbox's /proc.
  RunNetwork(const RunPlan& plan, const std::string& run, sandbox::Helper& helper, int processes,
             proxy::Setup setup, std::function<void(const std::string&)> remark);

  proxy::Proxy& proxy() { return proxy_; }
  netfw::Ports& ports() { return ports_; }

  /// Puts reloaded rules in force, in the firewall as in the proxy. The mode stays as it was.
  void reload(const config::NetworkSettings& settings);

 private:
  proxy::Setup complete(proxy::Setup setup);
  std::optional<audit::Process> owner_of(const netfw::Flow& flow);
  void record(const netfw::Flow& flow, bool passed);

  const RunPlan& plan_;
  sandbox::Helper& helper_;
  netfw::SocketSource inside_;
  netfw::SocketTable sockets_;
  sandbox::Owners owners_;
  audit::Writer log_;
  proxy::Proxy proxy_;
  netfw::PacketLog packets_;
  netfw::Ports ports_;
};

}  // namespace devbox::cli
