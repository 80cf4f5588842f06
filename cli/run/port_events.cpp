#include "cli/run/port_events.hpp"

#include <fmt/core.h>

#include <chrono>
#include <future>

namespace devbox::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Returns once `attempt` is on record; nothing if it cannot be.
std::optional<audit::Writer::Id> put_on_record(proxy::Proxy& proxy, const audit::Attempt& attempt) {
  const auto done = std::make_shared<std::promise<std::optional<audit::Writer::Id>>>();
  auto result = done->get_future();
  proxy.with_log([&attempt, done](audit::Writer& log) {
    const auto id = log.begin(attempt);
    if (log.flush()) return done->set_value(id);
    log.end(id, {.refused = true, .reason = "log_unwritable"});
    done->set_value(std::nullopt);
  });
  return result.get();
}

bool record_publication(proxy::Proxy& proxy, std::uint16_t port, std::uint16_t host_port) {
  const std::string detail = fmt::format("the sandbox's port {} is published here", port);
  const auto id = put_on_record(proxy, {.allowed = true,
                                        .rule = "publish",
                                        .reason = "published",
                                        .detail = detail,
                                        .protocol = config::Protocol::tcp,
                                        .host = "127.0.0.1",
                                        .port = host_port});
  if (id) proxy.with_log([id](audit::Writer& log) { log.end(*id, {}); });
  return id.has_value();
}

netfw::Relay::Closed record_connection(proxy::Proxy& proxy, std::uint16_t port,
                                       const std::optional<audit::Process>& owner) {
  const auto id = put_on_record(proxy, {.allowed = true,
                                        .rule = "host_ports",
                                        .reason = "host_port",
                                        .protocol = config::Protocol::tcp,
                                        .host = "localhost",
                                        .port = port,
                                        .process = owner ? &*owner : nullptr});
  if (!id) return {};
  return [&proxy, id, start = Clock::now()](std::uint64_t up, std::uint64_t down) {
    const auto time = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);
    const audit::Outcome outcome{.bytes_up = up,
                                 .bytes_down = down,
                                 .duration_us = static_cast<std::uint64_t>(time.count())};
    proxy.with_log([id, outcome](audit::Writer& log) { log.end(*id, outcome); });
  };
}

}  // namespace

netfw::PortEvents logged_port_events(
    proxy::Proxy& proxy, std::function<std::optional<audit::Process>(const netfw::Flow&)> owner_of,
    std::function<void(const std::string&)> remark) {
  return {std::bind_front(record_publication, std::ref(proxy)),
          [&proxy, owner_of = std::move(owner_of)](const netfw::Flow& flow) {
            return record_connection(proxy, flow.destination_port, owner_of(flow));
          },
          std::move(remark)};
}

}  // namespace devbox::cli
