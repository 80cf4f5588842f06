#include "cli/run/network.hpp"

#include <functional>

#include "cli/log_selection.hpp"
#include "cli/review/log_keeper.hpp"
#include "cli/run/port_events.hpp"

namespace devbox::cli {

RunNetwork::RunNetwork(const RunPlan& plan, const std::string& run, sandbox::Helper& helper,
                       int processes, proxy::Setup setup,
                       std::function<void(const std::string&)> remark)
    : plan_(plan),
      helper_(helper),
      inside_(std::bind_front(&sandbox::Helper::socket, &helper)),
      sockets_(inside_),
      owners_(processes),
      log_(log_directory(plan.locations), run, run_info(plan)),
      proxy_(complete(std::move(setup))),
      packets_(inside_, std::bind_front(&RunNetwork::record, this)),
      ports_(plan.settings.network, inside_, sockets_,
             logged_port_events(proxy_, std::bind_front(&RunNetwork::owner_of, this),
                                std::move(remark))) {}

void RunNetwork::reload(const config::NetworkSettings& settings) {
  auto policy = std::make_shared<const config::NetworkPolicy>(settings);
  netfw::NetworkPlan network = plan_.network;
  if (network.egress) network.udp = netfw::plan_network(settings, *policy).udp;
  helper_.apply(network);
  proxy_.set_policy(std::move(policy));
}

proxy::Setup RunNetwork::complete(proxy::Setup setup) {
  if (plan_.network.egress) setup.tcp_listener = netfw::open_proxy_listener(inside_);
  setup.dns_socket = netfw::open_dns_socket(inside_);
  log_.set_capture(plan_.settings.log.capture_headers, plan_.settings.log.capture_body_bytes);
  setup.log = &log_;
  setup.find_owner = [this](const proxy::Flow& flow) {
    return owner_of({flow.protocol == config::Protocol::tcp, flow.source, flow.source_port,
                     flow.destination, flow.destination_port});
  };
  return setup;
}

std::optional<audit::Process> RunNetwork::owner_of(const netfw::Flow& flow) {
  const auto inode = sockets_.inode(flow);
  auto owner = inode ? owners_.find(*inode) : std::nullopt;
  if (!owner) return std::nullopt;
  return audit::Process{owner->pid, std::move(owner->command)};
}

void RunNetwork::record(const netfw::Flow& flow, bool passed) {
  proxy_.record_flow({flow.tcp ? config::Protocol::tcp : config::Protocol::udp, flow.source,
                      flow.source_port, flow.destination, flow.destination_port},
                     passed, owner_of(flow));
}

}  // namespace devbox::cli
