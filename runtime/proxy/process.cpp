#include "runtime/proxy/process.hpp"

#include <csignal>

#include "config/limits.hpp"
#include "runtime/proxy/protocol.hpp"
#include "sys/error.hpp"
#include "sys/ipc/handlers.hpp"
#include "sys/thread.hpp"
#include "sys/wiping.hpp"

namespace devbox::runtime {
namespace {

using sys::ipc::Channel;

/// The longest honest message is a login's tokens, or a question with a request's target.
constexpr sys::ipc::Limits proxy_limits{.bytes = 2 * config::limits::config_bytes,
                                        .descriptors = 1};

std::string cause_of_death(sys::ForkedChild& proxy) try {
  proxy.signal(SIGKILL);
  proxy.join();
  return "the proxy stopped serving";
} catch (const sys::Error& error) {
  return error.what();
}

}  // namespace

ProxyProcess::ProxyProcess(const ProxyContext& context, std::function<void()> on_loss)
    : on_loss_(std::move(on_loss)) {
  auto orders = sys::make_socket_pair();
  auto requests = sys::make_socket_pair();
  auto owners = sys::make_socket_pair();
  ProxySockets theirs{std::move(orders.second), std::move(requests.second),
                      std::move(owners.second)};
  // The proxy stays in devbox's job, whose signals are the command's.
  const sys::ForkOptions options{"devbox-proxy",
                                 "the proxy",
                                 {theirs.orders.get(), theirs.requests.get(), theirs.owners.get()}};
  process_ = sys::ForkedChild(options, [&] {
    sys::wipes_freed_memory = false;
    run_proxy(context, std::move(theirs));
  });
  sys::wipes_freed_memory = false;
  orders_ = std::make_shared<Channel>(std::move(orders.first), proxy_limits, options.role);
  requests_ = std::make_unique<Channel>(std::move(requests.first), proxy_limits, options.role);
  owners_ = std::make_unique<Channel>(std::move(owners.first), proxy_limits, options.role);
}

ProxyProcess::~ProxyProcess() { stop(); }

void ProxyProcess::start(sys::Descriptor dns_socket, sys::Descriptor listener,
                         BrokerServices services) {
  orders_->call(to_proxy::Start{.dns_socket = std::move(dns_socket),
                                .listener = std::move(listener),
                                .asks = services.decide_unknown != nullptr});
  serving_ = true;

  serve_on_thread([this, find = services.find_owner] {
    sys::ipc::Handlers()
        .on<proxy::OwnerQuery>([&](const proxy::OwnerQuery& query) { return find(query.flow); })
        .serve(*owners_);
  });
  serve_on_thread(
      [this, services = std::move(services)] { serve_as_broker(services, *requests_, orders_); });
}

void ProxyProcess::serve_on_thread(std::function<void()> serve) {
  threads_.push_back(sys::start_thread([this, serve = std::move(serve)] {
    serve();
    if (!serving_) return;
    orders_->shut_down();
    on_loss_();
  }));
}

void ProxyProcess::stop() {
  try {
    if (serving_.exchange(false)) orders_->call(to_proxy::Stop{});
  } catch (const sys::Error&) {
    loss_ = "the run ends because " + cause_of_death(process_);
  }
  requests_->shut_down();
  owners_->shut_down();
  threads_.clear();
  // Last, so that the proxy's exit takes its time beside devbox's other work.
  orders_->shut_down();
}

void ProxyProcess::suspend(bool suspended) const { process_.signal(suspended ? SIGSTOP : SIGCONT); }

void ProxyProcess::watch(std::vector<MaskedValue> masked) {
  orders_->send(to_proxy::Watch{std::move(masked)});
}

void ProxyProcess::set_policy(const config::NetworkSettings& settings) {
  orders_->call(to_proxy::SetPolicy{settings});
}

void ProxyProcess::record_flow(const proxy::Flow& flow, bool passed,
                               const std::optional<audit::Process>& owner) {
  orders_->send(to_proxy::RecordFlow{flow, passed, owner});
}

std::optional<audit::Writer::Id> ProxyProcess::begin_record(const audit::Attempt& attempt) try {
  return orders_->call(to_proxy::BeginRecord{
      .allowed = attempt.allowed,
      .rule = std::string(attempt.rule),
      .reason = std::string(attempt.reason),
      .detail = std::string(attempt.detail),
      .host = std::string(attempt.host),
      .port = attempt.port,
      .owner = attempt.process != nullptr ? std::optional(*attempt.process) : std::nullopt});
} catch (const sys::Error&) {
  return std::nullopt;
}

void ProxyProcess::record_refusals(bool tcp, std::uint64_t count) {
  orders_->send(to_proxy::RecordRefusals{tcp, count});
}

void ProxyProcess::record_files(std::vector<audit::FileAccess> accesses) try {
  orders_->send(to_proxy::RecordFiles{std::move(accesses)});
} catch (const sys::Error&) {
  return;
}

void ProxyProcess::update_record(audit::Writer::Id id, std::uint64_t bytes_up,
                                 std::uint64_t bytes_down) {
  orders_->send(to_proxy::UpdateRecord{id, bytes_up, bytes_down});
}

void ProxyProcess::end_record(audit::Writer::Id id, const audit::Outcome& outcome) {
  orders_->send(to_proxy::EndRecord{.id = id,
                                    .bytes_up = outcome.bytes_up,
                                    .bytes_down = outcome.bytes_down,
                                    .duration_us = outcome.duration_us});
}

}  // namespace devbox::runtime
