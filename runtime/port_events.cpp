#include "runtime/port_events.hpp"

#include <fmt/core.h>

#include <chrono>

#include "config/policy/host_ports.hpp"

namespace devbox::runtime {
namespace {

using Clock = std::chrono::steady_clock;

bool record_publication(ProxyProcess& proxy, std::uint16_t port, std::uint16_t host_port) {
  const std::string detail = fmt::format("the sandbox's port {} is published here", port);
  const auto id = proxy.begin_record({.allowed = true,
                                      .rule = "publish",
                                      .reason = "published",
                                      .detail = detail,
                                      .protocol = config::Protocol::tcp,
                                      .host = "127.0.0.1",
                                      .port = host_port});
  if (id) proxy.end_record(*id, {});
  return id.has_value();
}

netfw::Relay::Meter record_connection(ProxyProcess& proxy, std::uint16_t port,
                                      const std::optional<ClosedHostPorts::Denial>& denial,
                                      const std::optional<audit::Process>& owner) {
  const auto id = proxy.begin_record({.allowed = !denial,
                                      .rule = denial ? denial->rule.c_str() : "host_ports",
                                      .reason = denial ? name(denial->reason) : "host_port",
                                      .protocol = config::Protocol::tcp,
                                      .host = "localhost",
                                      .port = port,
                                      .process = owner ? &*owner : nullptr});
  if (!id || denial) return {};
  return [&proxy, id, start = Clock::now()](std::uint64_t up, std::uint64_t down, bool over) {
    if (!over) return proxy.update_record(*id, up, down);
    const auto time = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);
    const audit::Outcome outcome{.bytes_up = up,
                                 .bytes_down = down,
                                 .duration_us = static_cast<std::uint64_t>(time.count())};
    proxy.end_record(*id, outcome);
  };
}

}  // namespace

std::vector<std::uint16_t> ClosedHostPorts::update(const config::NetworkSettings& settings) {
  const std::lock_guard lock(mutex_);
  denials_.clear();
  std::vector<std::uint16_t> closed;
  for (const std::uint16_t port : ports_) {
    const config::Verdict verdict = config::evaluate_host_port(settings, port);
    if (verdict.allowed) continue;
    denials_[port] = {verdict.reason, std::string(verdict.rule)};
    closed.push_back(port);
  }
  return closed;
}

std::optional<ClosedHostPorts::Denial> ClosedHostPorts::find(std::uint16_t port) const {
  const std::lock_guard lock(mutex_);
  const auto found = denials_.find(port);
  return found == denials_.end() ? std::nullopt : std::optional(found->second);
}

netfw::PortEvents logged_port_events(
    ProxyProcess& proxy, const ClosedHostPorts& closed,
    std::function<std::optional<audit::Process>(const netfw::Flow&)> owner_of,
    std::function<void(const std::string&)> notify) {
  return {std::bind_front(record_publication, std::ref(proxy)),
          [&proxy, &closed, owner_of = std::move(owner_of)](const netfw::Flow& flow) {
            const std::uint16_t port = flow.destination_port;
            return record_connection(proxy, port, closed.find(port), owner_of(flow));
          },
          std::move(notify)};
}

}  // namespace devbox::runtime
