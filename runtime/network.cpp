#include "runtime/network.hpp"

#include <functional>

#include "sandbox/wait_budget.hpp"

namespace devbox::runtime {
namespace {

/// For the event loop, which a slow guest must not keep from the packet log and from reloads.
template <typename Call>
auto within_budget(const Call& call) {
  thread_local sandbox::WaitBudget budget;
  return budget.bound(call);
}

netfw::PortEvents exposing(sandbox::Sandbox& sandbox, netfw::PortEvents events) {
  events.published = [&sandbox, record = events.published](std::uint16_t port, std::uint16_t at) {
    within_budget([&] { sandbox.expose(port); });
    return record(port, at);
  };
  return events;
}

}  // namespace

RunNetwork::RunNetwork(sys::EventLoop& loop, const RunPlan& plan, sandbox::Helper& helper,
                       sandbox::Sandbox& sandbox, ProxyProcess& proxy, BrokerServices services,
                       std::function<void(const std::string&)> notify)
    : plan_(plan),
      helper_(helper),
      sandbox_(sandbox),
      inside_(std::bind_front(&sandbox::Helper::socket, &helper)),
      proxy_(start(proxy, std::move(services))),
      packets_(loop, inside_, std::bind_front(&RunNetwork::record, this),
               std::bind_front(&ProxyProcess::record_refusals, &proxy),
               [this](std::uint16_t port) { ports_.explain_refusal(port); }),
      closed_(plan.settings.network),
      ports_(
          loop, plan.settings.network, std::bind_front(&sandbox::Sandbox::socket, &sandbox),
          [&sandbox] { return within_budget([&] { return sandbox.listening_ports(); }); },
          exposing(sandbox, logged_port_events(
                                proxy, closed_,
                                [this](const netfw::Flow& flow) {
                                  return within_budget([&] { return owner_of(flow); });
                                },
                                std::move(notify)))) {}

void RunNetwork::reload(const config::NetworkPolicy& policy) {
  netfw::NetworkPlan network = plan_.network;
  if (network.egress) network.udp = netfw::plan_network(policy).udp;
  packets_.flush_counts();
  helper_.apply(network);
  proxy_->set_policy(policy.settings());
  for (const std::uint16_t port : closed_.update(policy.settings())) ports_.cut_host_port(port);
}

RunNetwork::Serving RunNetwork::start(ProxyProcess& proxy, BrokerServices services) {
  services.find_owner = std::bind_front(&RunNetwork::owner_of, this);
  auto listener = plan_.network.egress ? netfw::open_proxy_listener(inside_) : sys::Descriptor();
  Serving serving(&proxy);
  proxy.start(netfw::open_dns_socket(inside_), std::move(listener), std::move(services));
  return serving;
}

std::optional<audit::Process> RunNetwork::owner_of(const netfw::Flow& flow) {
  auto owner = sandbox_.owner_of(flow);
  if (!owner) return std::nullopt;
  return audit::Process{owner->pid, std::move(owner->command)};
}

void RunNetwork::record(const netfw::Flow& flow, bool passed) {
  proxy_->record_flow(flow, passed, within_budget([&] { return owner_of(flow); }));
}

}  // namespace devbox::runtime
