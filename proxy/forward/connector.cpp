#include "proxy/forward/connector.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <list>
#include <system_error>

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

constexpr std::chrono::milliseconds head_start{250};

struct Attempt {
  Socket socket;
  VettedEndpoint endpoint;
};

/// Finds an origin that vanished, as after a change of network, long before the silence limit.
void enable_keepalive(int socket) {
  const int on = 1;
  const int idle_seconds = 60;
  const int probe_seconds = 10;
  ::setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  ::setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
  ::setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof probe_seconds);
}

/// Returns 0 or an errno.
int start(std::list<Attempt>& attempts, const VettedEndpoint& endpoint, Wakeup& wakeup) {
  const SocketAddress target = endpoint.socket_address();
  sys::Descriptor socket(::socket(target.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket ||
      (::connect(socket.get(), target.get(), target.size()) < 0 && errno != EINPROGRESS)) {
    return errno;
  }
  attempts.push_back({Socket(std::move(socket), wakeup), endpoint});
  attempts.back().socket.await_writable();
  return 0;
}

int pending_error(const Socket& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return ::getsockopt(socket.fd(), SOL_SOCKET, SO_ERROR, &error, &size) < 0 ? errno : error;
}

}  // namespace

Task<Result<Connected>> connect_first(const std::vector<VettedEndpoint>& endpoints,
                                      const std::string& peer, Wakeup& wakeup) {
  const Deadline deadline = after(config::limits::connect_time);
  std::list<Attempt> attempts;
  auto next = endpoints.begin();
  Deadline next_start;
  int error = 0;
  while (Clock::now() < deadline && !wakeup.loop().stopping()) {
    for (auto attempt = attempts.begin(); attempt != attempts.end();) {
      if (!attempt->socket.writable()) {
        ++attempt;
        continue;
      }
      error = pending_error(attempt->socket);
      if (error == 0) {
        enable_keepalive(attempt->socket.fd());
        attempt->socket.detect_dead_peer();
        co_return Connected{std::make_unique<Stream>(std::move(attempt->socket)),
                            attempt->endpoint};
      }
      attempt = attempts.erase(attempt);
      next_start = {};
    }
    while (next != endpoints.end() && Clock::now() >= next_start) {
      const int refusal = start(attempts, *next++, wakeup);
      if (refusal == 0) next_start = after(head_start);
      // That this machine lacks a family says less than what an origin answered.
      if (error == 0) error = refusal;
    }
    if (attempts.empty()) {
      co_return Failure{
          502, "connect_failed",
          fmt::format("cannot connect to {}: {}", peer, std::generic_category().message(error))};
    }
    const Deadline next_turn = next == endpoints.end() ? deadline : std::min(deadline, next_start);
    co_await wakeup.until(next_turn);
  }
  co_return Failure{504, "connect_timeout", fmt::format("{} did not answer in time", peer)};
}

}  // namespace devbox::proxy
