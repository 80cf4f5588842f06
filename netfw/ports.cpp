#include "netfw/ports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "config/limits.hpp"
#include "config/policy/network_settings.hpp"
#include "netfw/plan.hpp"
#include "sys/error.hpp"

namespace devbox::netfw {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Ports from here on are picked by the kernel, mostly for tests, and not worth a notice.
constexpr std::uint16_t first_ephemeral_port = 32768;
constexpr std::size_t most_notices = 8;

config::Address address(std::string_view text) { return *config::Address::parse(text); }

bool holds(const std::vector<std::uint16_t>& ports, std::uint16_t port) {
  return std::ranges::find(ports, port) != ports.end();
}

sys::Descriptor host_socket(int domain, int type, int protocol) {
  return sys::Descriptor(
      sys::checked(::socket(domain, type | SOCK_CLOEXEC, protocol), "cannot open a socket"));
}

}  // namespace

Ports::Ports(sys::EventLoop& loop, const config::NetworkSettings& settings, SocketSource inside,
             ListPorts listening, PortEvents events)
    : loop_(loop),
      settings_(settings),
      inside_(std::move(inside)),
      listening_(std::move(listening)),
      events_(std::move(events)) {
  for (const std::uint16_t port :
       std::set(settings.host_ports.begin(), settings.host_ports.end())) {
    open_host_port(port);
  }
  for (const std::uint16_t port : settings.publish) publish(port, port);
  scan_later();
}

void Ports::publish(std::uint16_t port, std::uint16_t host_port) {
  if (settings_.mode == config::Mode::deny) {
    throw sys::Error("a run in mode deny publishes no port",
                     fmt::format("start it with --publish {}", port));
  }
  loop_.call([&] {
    const auto before = publications_.find(port);
    if (before != publications_.end() && before->second.host_port == host_port) {
      before->second.follows_listener = false;
    } else {
      open(port, host_port, false);
    }
  });
}

bool Ports::withdraw(std::uint16_t port) {
  bool was_published = false;
  loop_.call([&] {
    const auto entry = publications_.extract(port);
    if (entry.empty()) return;
    relay_.remove(entry.mapped().handle);
    withdrawn_.insert(port);
    was_published = true;
  });
  return was_published;
}

void Ports::cut_host_port(std::uint16_t port) {
  loop_.call([&] { relay_.cut_admitted(port); });
}

void Ports::follow_login(std::function<std::uint16_t()> callback) {
  loop_.call([&] { login_callback_ = std::move(callback); });
}

std::map<std::uint16_t, std::uint16_t> Ports::published() {
  std::map<std::uint16_t, std::uint16_t> ports;
  loop_.call([&] {
    for (const auto& [port, publication] : publications_) ports[port] = publication.host_port;
  });
  return ports;
}

void Ports::explain_refusal(std::uint16_t port) try {
  // Each look reads the host's whole table, so a port scan gets only so many.
  constexpr std::size_t most_looks = 64;
  if (port >= first_ephemeral_port || publications_.contains(port) ||
      holds(settings_.host_ports, port) || settings_.highest_mode == config::Mode::deny ||
      refused_.size() >= most_looks || !refused_.insert(port).second ||
      !SocketTable(host_socket).listening_ports().contains(port))
    return;
  events_.notify(
      fmt::format("localhost:{0} refused a connection, since it is the sandbox's own; to "
                  "reach the host's, run with --host-port {0}",
                  port));
} catch (const sys::Error&) {
  return;  // Out of descriptors, which only costs a hint.
}

void Ports::drain() {
  scan_timer_.cancel();
  const auto deadline = Clock::now() + config::limits::connect_time;
  while (Clock::now() < deadline && loop_.step(relay_.is_backlogged() ? deadline : Clock::now()))
    continue;
}

void Ports::open(std::uint16_t port, std::uint16_t host_port, bool follows_listener) {
  const std::string action = fmt::format("cannot publish port {}", port);
  if (holds(settings_.host_ports, port)) {
    throw sys::Error(action + ": inside, it leads to the host's own",
                     "a port is either a host port or published");
  }
  if (publications_.size() >= config::limits::published_ports) {
    throw sys::Error(
        fmt::format("{}: {} ports are published already", action, publications_.size()));
  }
  sys::Descriptor listener = listen_at(host_socket, {address("127.0.0.1"), host_port});
  if (!listener) {
    const std::string cause = errno == EADDRINUSE ? "another program uses it" : ::strerror(errno);
    throw sys::Error(fmt::format("{} at the host's 127.0.0.1:{}: {}", action, host_port, cause),
                     fmt::format("free that port, or choose another while the sandbox runs: "
                                 "devbox forward {} HOST_PORT",
                                 port));
  }
  if (!events_.published(port, host_port)) throw sys::Error(action + ": the log cannot be written");
  const int handle =
      relay_.add(std::move(listener),
                 {inside_, {address("127.0.0.1"), address("::1"), address(own_address)}, port});
  if (publications_.contains(port)) relay_.remove(publications_[port].handle);
  publications_[port] = {host_port, handle, follows_listener};
}

void Ports::open_host_port(std::uint16_t port) {
  const Relay::Route route{
      host_socket, {address("127.0.0.1"), address("::1")}, port, events_.reached_host};
  sys::Descriptor listener = listen_at(inside_, {address("127.0.0.1"), port});
  if (!listener) sys::throw_errno(fmt::format("cannot open host port {} in the sandbox", port));
  relay_.add(std::move(listener), route);
  try {
    listener = listen_at(inside_, {address("::1"), port});
  } catch (const sys::Error&) {
    return;  // The kernel has no IPv6.
  }
  if (listener) relay_.add(std::move(listener), route);
}

/// The kernel announces no new listener, so the table is read at intervals.
void Ports::scan_later() {
  const auto interval = settings_.publish_auto || !settings_.login_ports.empty() ? 250ms : 1000ms;
  scan_timer_.at(Clock::now() + interval, [this] {
    scan();
    scan_later();
  });
}

void Ports::scan() {
  std::set<std::uint16_t> listening;
  try {
    listening = listening_();
  } catch (const sys::Error&) {
    return;  // Out of descriptors; the next scan may do better.
  }
  if (login_callback_) login_port_ = login_callback_();
  std::erase_if(publications_, [&](const auto& entry) {
    const bool over = entry.second.follows_listener &&
                      !(listening.contains(entry.first) && is_wanted(entry.first));
    if (over) relay_.remove(entry.second.handle);
    return over;
  });
  for (const std::uint16_t port : listening) {
    if (publications_.contains(port) || withdrawn_.contains(port)) continue;
    if (!holds(settings_.host_ports, port)) offer(port);
  }
}

bool Ports::is_for_login(std::uint16_t port) const {
  return holds(settings_.login_ports, port) ||
         (port == login_port_ && port >= first_ephemeral_port);
}

bool Ports::is_wanted(std::uint16_t port) const {
  return settings_.publish_auto || is_for_login(port);
}

void Ports::offer(std::uint16_t port) {
  if (settings_.mode == config::Mode::deny) {
    return tell(port, fmt::format("to reach port {0} from the host, run with --publish {0}", port));
  }
  if (!is_wanted(port)) {
    return tell(port, fmt::format("to reach port {0} from the host: devbox forward {0}", port));
  }
  try {
    open(port, port, true);
    tell(port, fmt::format("port {0} is published at 127.0.0.1:{0}", port));
  } catch (const sys::Error& error) {
    tell(port, error.what() + (error.remedy().empty() ? "" : "; " + error.remedy()));
  }
}

void Ports::tell(std::uint16_t port, const std::string& notice) {
  if (port >= first_ephemeral_port && !is_for_login(port)) return;
  if (mentioned_.size() >= most_notices) return;
  if (mentioned_.insert(port).second) events_.notify(notice);
}

}  // namespace devbox::netfw
