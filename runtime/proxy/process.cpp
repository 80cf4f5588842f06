#include "runtime/proxy/process.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config/limits.hpp"
#include "runtime/proxy/protocol.hpp"
#include "sandbox/step.hpp"
#include "sys/error.hpp"
#include "sys/wiping.hpp"
#include "sys/worker.hpp"

namespace devbox::runtime {
namespace {

/// The longest honest message is a login's tokens, or a question with a request's target.
constexpr std::size_t proxy_message_bytes = 2 * config::limits::config_bytes;

}  // namespace

ProxyProcess::ProxyProcess(const ProxyInheritance& inherited, std::function<void()> on_loss)
    : on_loss_(std::move(on_loss)), errors_(sys::memory_file({})) {
  auto orders = sys::make_socket_pair();
  auto requests = sys::make_socket_pair();
  auto owners = sys::make_socket_pair();
  const pid_t parent = ::getpid();
  // The proxy stays in devbox's job, and keeps these blocked: the job's signals are the command's.
  const sys::BlockedSignals blocked;
  const pid_t pid = sys::checked(::fork(), "cannot start the proxy");
  sys::wipes_freed_memory = false;
  if (pid == 0) {
    run_proxy(inherited,
              {errors_.get(), orders.second.get(), requests.second.get(), owners.second.get()},
              parent);
  }
  process_ = sys::Child(pid);
  orders_ = std::make_shared<Link>(std::move(orders.first), proxy_message_bytes);
  requests_.emplace(std::move(requests.first), proxy_message_bytes);
  owners_ = std::move(owners.first);
}

void ProxyProcess::start(const sys::Descriptor& dns_socket, const sys::Descriptor& listener,
                         const std::vector<MaskedValue>& masked, BrokerServices services) {
  FieldWriter out = message(Order::start).number(services.rule_on_unknown != nullptr);
  for (const auto& [name, value] : masked) out.text(name).text(value);
  const std::array given{dns_socket.get(), listener.get()};
  orders_->call(out, std::span(given).first(listener ? 2 : 1));
  serving_ = true;

  attend([this, find = services.find_owner] { proxy::answer_owner_queries(owners_.get(), find); });
  attend([this, services = std::move(services)] {
    BrokerServer(services, orders_).serve(*requests_);
  });
}

void ProxyProcess::attend(std::function<void()> serve) {
  const sys::BlockedSignals blocked;
  threads_.emplace_back([this, serve = std::move(serve)] {
    serve();
    if (!serving_) return;
    orders_->shut_down();
    on_loss_();
  });
}

void ProxyProcess::stop() {
  try {
    if (serving_.exchange(false)) orders_->call(message(Order::stop));
  } catch (const sys::Error&) {
    ::kill(process_.pid(), SIGKILL);
    const int status = process_.wait();
    loss_ = fmt::format("the proxy died ({}), which ends the run: {}",
                        status > 128 ? ::strsignal(status - 128) : fmt::format("status {}", status),
                        sandbox::last_words(errors_.get()));
  }
  requests_->shut_down();
  ::shutdown(owners_.get(), SHUT_RDWR);
  threads_.clear();
  // Last, so that the proxy's exit takes its time beside devbox's other work.
  orders_->shut_down();
}

void ProxyProcess::suspend(bool suspended) const {
  if (process_) ::kill(process_.pid(), suspended ? SIGSTOP : SIGCONT);
}

void ProxyProcess::set_policy(const config::NetworkSettings& settings) {
  FieldWriter out = message(Order::policy);
  write_rules(out, settings);
  orders_->call(out);
}

void ProxyProcess::record_flow(const proxy::Flow& flow, bool passed,
                               const std::optional<audit::Process>& owner) {
  FieldWriter out = message(Order::flow);
  write(out, flow);
  write(out.number(passed), owner ? &*owner : nullptr);
  orders_->send(out);
}

std::optional<audit::Writer::Id> ProxyProcess::begin_record(const audit::Attempt& attempt) try {
  FieldWriter out = message(Order::begin);
  out.number(attempt.allowed).text(attempt.rule).text(attempt.reason).text(attempt.detail);
  write(out.text(attempt.host).number(attempt.port), attempt.process);
  Received reply = orders_->call(out);
  return reply.number() != 0 ? std::optional(reply.number()) : std::nullopt;
} catch (const sys::Error&) {
  return std::nullopt;
}

void ProxyProcess::end_record(audit::Writer::Id id, const audit::Outcome& outcome) {
  FieldWriter out = message(Order::end).number(id);
  orders_->send(
      out.number(outcome.bytes_up).number(outcome.bytes_down).number(outcome.duration_us));
}

}  // namespace devbox::runtime
