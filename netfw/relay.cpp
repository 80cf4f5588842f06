#include "netfw/relay.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>

#include "config/limits.hpp"
#include "netfw/sockets.hpp"
#include "sys/error.hpp"

namespace devbox::netfw {
namespace {

constexpr int client = 0;
constexpr int server = 1;
/// Reads for one connection before the others have their turn.
constexpr int reads_per_turn = 16;

void send_without_delay(int socket) {
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void close_with_reset(sys::Descriptor& socket) {
  const linger at_once{1, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  socket.reset();
}

Flow flow_of(int accepted) {
  const auto source = SocketAddress::of(accepted, ::getpeername);
  const auto destination = SocketAddress::of(accepted, ::getsockname);
  return {true, source.address(), source.port(), destination.address(), destination.port()};
}

}  // namespace

struct Relay::Link {
  /// One socket, and the bytes that come from it.
  struct Side {
    sys::Descriptor socket;
    std::string unsent;
    std::uint64_t bytes = 0;
    bool ended = false;
  };

  ~Link() {
    // A stream that was cut must not look whole.
    if (!sides[client].ended) close_with_reset(sides[server].socket);
    if (!sides[server].ended) close_with_reset(sides[client].socket);
    if (closed) closed(sides[client].bytes, sides[server].bytes);
  }

  std::shared_ptr<const Route> route;
  std::array<Side, 2> sides;
  std::size_t tried = 0;
  bool connected = false;
  Closed closed;
};

Relay::Relay() : events_(sys::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll")) {}

Relay::~Relay() = default;

int Relay::add(sys::Descriptor listener, Route route) {
  const int handle = listener.get();
  entrances_[handle] = {std::move(listener), std::make_shared<const Route>(std::move(route))};
  watch(EPOLL_CTL_ADD, handle, handle);
  return handle;
}

void Relay::remove(int handle) { entrances_.erase(handle); }

void Relay::cut_admitted(std::uint16_t port) {
  std::erase_if(links_, [&](const auto& entry) {
    return entry.second->route->admit && entry.second->route->port == port;
  });
}

void Relay::step() {
  std::array<epoll_event, 64> ready;
  const int count = ::epoll_wait(events_.get(), ready.data(), ready.size(), 0);
  for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
    const int handle = event.data.fd;
    if (const auto entrance = entrances_.find(handle); entrance != entrances_.end()) {
      accept(entrance->second);
    } else if (const auto link = links_.find(handle); link != links_.end()) {
      if (!advance(*link->second)) links_.erase(link);
    }
  }
}

bool Relay::is_backlogged() const {
  return std::ranges::any_of(links_, [](const auto& entry) {
    const auto& sides = entry.second->sides;
    return !sides[client].unsent.empty() || !sides[server].unsent.empty();
  });
}

void Relay::accept(const Entrance& entrance) {
  const int listener = entrance.listener.get();
  const int handle = ::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (handle < 0) return;
  watch(EPOLL_CTL_MOD, listener, listener);
  auto link = std::make_unique<Link>();
  link->route = entrance.route;
  link->sides[client].socket.reset(handle);
  if (links_.size() >= config::limits::forwarded_connections) return;
  if (link->route->admit) {
    link->closed = link->route->admit(flow_of(handle));
    if (!link->closed) return;
  }
  if (!dial(*link)) return;
  send_without_delay(handle);
  watch(EPOLL_CTL_ADD, handle, handle);
  links_[handle] = std::move(link);
}

/// Starts on the next address. False when none is left.
bool Relay::dial(Link& link) {
  const Route& route = *link.route;
  sys::Descriptor& socket = link.sides[server].socket;
  while (link.tried < route.addresses.size()) {
    const SocketAddress target(route.addresses[link.tried++], route.port);
    try {
      socket = route.sockets(target.family(), SOCK_STREAM | SOCK_NONBLOCK, 0);
    } catch (const sys::Error&) {
      continue;
    }
    if (::connect(socket.get(), target.get(), target.size()) != 0 && errno != EINPROGRESS) continue;
    send_without_delay(socket.get());
    watch(EPOLL_CTL_ADD, socket.get(), link.sides[client].socket.get());
    return true;
  }
  return false;
}

/// False when the connection is over.
bool Relay::advance(Link& link) {
  if (!link.connected) {
    const SocketAddress target(link.route->addresses[link.tried - 1], link.route->port);
    // A second connect reports how the first one went.
    if (::connect(link.sides[server].socket.get(), target.get(), target.size()) != 0) {
      return errno == EALREADY || (errno == ECONNREFUSED && dial(link));
    }
    link.connected = true;
  }
  // What the server said before it hung up on an upload still goes to the client.
  const bool up = move(link, client);
  const bool down = move(link, server);
  return up && down && !(link.sides[client].ended && link.sides[server].ended);
}

/// False if either side was reset.
bool Relay::move(Link& link, int from) {
  Link::Side& source = link.sides[from];
  const int sink = link.sides[1 - from].socket.get();
  std::array<char, 65536> block;
  for (int turn = 0; turn < reads_per_turn; ++turn) {
    if (source.ended) return true;
    std::string_view bytes = source.unsent;
    if (bytes.empty()) {
      const ssize_t count = ::recv(source.socket.get(), block.data(), block.size(), 0);
      if (count < 0) return errno == EAGAIN;
      if (count == 0) {
        source.ended = true;
        ::shutdown(sink, SHUT_WR);
        return true;
      }
      source.bytes += static_cast<std::size_t>(count);
      bytes = {block.data(), static_cast<std::size_t>(count)};
    }
    const ssize_t sent = ::send(sink, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return false;
    source.unsent = std::string(bytes.substr(static_cast<std::size_t>(std::max<ssize_t>(sent, 0))));
    if (sent < 0) return true;
  }
  watch(EPOLL_CTL_MOD, source.socket.get(), link.sides[client].socket.get());
  return true;
}

/// Events are edges. Watching a descriptor again brings one more if it is still ready.
void Relay::watch(int operation, int fd, int handle) const {
  epoll_event event{EPOLLIN | EPOLLOUT | EPOLLET, {.fd = handle}};
  ::epoll_ctl(events_.get(), operation, fd, &event);
}

}  // namespace devbox::netfw
