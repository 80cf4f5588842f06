#include "proxy/proxy.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
// After netinet/in.h, whose definitions it would otherwise repeat.
#include <linux/netfilter_ipv4.h>

#include <thread>

#include "config/limits.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/dispatch.hpp"
#include "proxy/dns_server.hpp"
#include "proxy/filters/list.hpp"
#include "sys/signals.hpp"

namespace devbox::proxy {
namespace {

namespace limits = config::limits;
using std::chrono::milliseconds;

/// What a program sent just before it ended still gets this long to be evaluated and delivered.
constexpr milliseconds parting_time{1000};
constexpr milliseconds parting_step{1};
constexpr milliseconds token_request_step{20};
constexpr milliseconds pause_without_descriptors{50};

constexpr std::size_t own_descriptors = 256;

std::size_t descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

/// Each connection needs a descriptor on either side; the pool and the rest of devbox need some
/// too.
std::size_t fitting_capacity() {
  const std::size_t all = descriptor_limit();
  const std::size_t spare = std::min(limits::idle_origin_connections + own_descriptors, all / 2);
  return std::min(limits::connections, (all - spare) / 2);
}

/// The pool grows only into descriptors that no connection can need.
std::size_t fitting_pool() {
  const std::size_t all = descriptor_limit();
  return std::clamp(all - std::min(all, 2 * limits::connections + own_descriptors),
                    limits::idle_origin_connections, limits::connections);
}

/// Takes one waiting connection. Returns 0 or an errno.
int accept_one(Services& services, int listener) {
  SocketAddress source;
  socklen_t size = source.size();
  sys::Descriptor socket(::accept4(listener, source.get(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return errno;
  SocketAddress asked;
  size = sizeof(sockaddr_in);
  const int result = is_direct(source.address())
                         ? ::getsockname(socket.get(), asked.get(), &size)
                         : ::getsockopt(socket.get(), SOL_IP, SO_ORIGINAL_DST, asked.get(), &size);
  if (result == 0) {
    const Flow flow{true, source.address(), source.port(), asked.address(), asked.port()};
    services.loop.spawn(serve_connection(services, std::move(socket), flow));
  }
  return 0;
}

}  // namespace

Services::Services(Setup given)
    : setup(std::move(given)), pool(loop, fitting_pool()), capacity(fitting_capacity()) {}

struct Proxy::State {
  explicit State(Setup setup) : services(std::move(setup)) {}

  /// Accepts until it is asked to close and the connections have ended, then stops the loop.
  Task<> listen() {
    std::optional<Socket> listener;
    if (sys::Descriptor& given = services.setup.tcp_listener) {
      ::fcntl(given.get(), F_SETFL, O_NONBLOCK);
      listener.emplace(std::move(given), wakeup);
    }
    while (Clock::now() < closing_deadline) {
      const int error = listener && armed ? accept_one(services, listener->fd()) : EAGAIN;
      const bool closing = closing_deadline != never;
      if (closing && error == EAGAIN && services.connections == 0 &&
          (armed || !has_callers(listener)))
        break;
      Deadline next_try = closing ? after(parting_step) : never;
      if (error == 0 || error == ECONNABORTED) {
        wakeup.notify();
      } else if (error != EAGAIN) {
        next_try = after(pause_without_descriptors);
      } else if (listener && armed) {
        listener->await_readable();
      }
      co_await wakeup.until(next_try);
    }
    while (services.token_requests.use_count() > 1)
      co_await wakeup.until(after(token_request_step));
    services.loop.stop();
  }

  bool has_callers(const std::optional<Socket>& listener) const {
    std::array<pollfd, 2> sockets{
        {{listener ? listener->fd() : -1, POLLIN}, {services.setup.dns_socket.get(), POLLIN}}};
    return ::poll(sockets.data(), sockets.size(), 0) > 0;
  }

  void arm(credentials::Vault* vault) {
    services.setup.vault = vault;
    services.filters = filters_for(services.setup);
    if (vault != nullptr)
      services.setup.log->set_censor(
          [vault](std::string& text) { vault->watchlist().censor(text); });
    if (std::exchange(armed, true)) return;
    services.loop.spawn_essential(
        serve_dns_datagrams(services, std::move(services.setup.dns_socket)));
    wakeup.notify();
  }

  void run() try {
    services.loop.spawn_essential(listen());
    services.loop.spawn_essential(services.owners.run());
    services.loop.spawn_essential(services.pool.run());
    services.loop.spawn_essential(services.log.write_counts());
    services.loop.run();
    std::ignore = services.setup.log->flush();
    for (const auto& tell : on_closed) tell();
  } catch (const std::exception& error) {
    // A proxy that no longer accepts or resolves would leave the sandbox waiting.
    std::ignore = services.setup.log->flush();
    fmt::print(stderr, "devbox: the proxy failed: {}\n", error.what());
    std::_Exit(EXIT_FAILURE);
  }

  Services services;
  Wakeup wakeup{services.loop};
  bool armed = false;
  Deadline closing_deadline = never;
  std::vector<std::function<void()>> on_closed;
  std::thread thread;
};

Proxy::Proxy(Setup setup) : state_(std::make_unique<State>(std::move(setup))) {
  // The thread inherits the mask, so that it is never the one to take a signal.
  const sys::BlockedSignals blocked;
  state_->thread = std::thread(&State::run, state_.get());
}

Proxy::~Proxy() {
  close([] {});
  state_->thread.join();
}

void Proxy::arm(std::function<credentials::Vault*()> update) {
  state_->services.loop.mailbox()(
      [state = state_.get(), update = std::move(update)] { state->arm(update()); });
}

void Proxy::close(std::function<void()> closed) {
  state_->services.loop.mailbox()([state = state_.get(), closed = std::move(closed)] {
    state->on_closed.push_back(closed);
    state->closing_deadline = std::min(state->closing_deadline, after(parting_time));
    state->wakeup.notify();
  });
}

void Proxy::set_policy(std::shared_ptr<const config::NetworkPolicy> policy,
                       std::function<void()> applied) {
  Services& services = state_->services;
  services.loop.mailbox()([&services, policy = std::move(policy), applied = std::move(applied)] {
    services.setup.policy = policy;
    services.refusals = {};
    services.loop.notify_all();
    services.loop.defer(applied);
  });
}

void Proxy::record_flow(const Flow& flow, bool allowed, std::optional<audit::Process> owner) {
  Services& services = state_->services;
  with_log([&services, flow, allowed, owner = std::move(owner)](audit::Writer& log) {
    const config::Host host = services.names.host_at(flow.destination);
    const config::Access access{flow.tcp ? config::Protocol::tcp : config::Protocol::udp, host,
                                flow.destination_port};
    const config::Verdict verdict = services.setup.policy->evaluate(access);
    // The ruleset can refuse what the policy would not, such as QUIC or IPv6 in mode `all`.
    const bool agrees = verdict.allowed == allowed;
    const std::string detail = agrees && !allowed ? explain(access, verdict) : "";
    log.whole({.allowed = allowed,
               .rule = agrees ? verdict.rule : "",
               .reason = agrees ? name(verdict.reason) : "firewall",
               .detail = detail,
               .protocol = access.protocol,
               .host = host.text(),
               .port = flow.destination_port,
               .process = owner ? &*owner : nullptr},
              {});
  });
}

void Proxy::with_log(std::function<void(audit::Writer&)> task) {
  Services& services = state_->services;
  services.loop.mailbox()([&services, task = std::move(task)] { task(services.log.write()); });
}

}  // namespace devbox::proxy
