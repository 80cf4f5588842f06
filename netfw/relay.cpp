#include "netfw/relay.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <optional>

#include "config/limits.hpp"
#include "netfw/sockets.hpp"
#include "sys/error.hpp"

namespace devbox::netfw {
namespace {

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

class Relay::Connection {
 public:
  Connection(sys::EventLoop& loop, std::shared_ptr<const Route> route, sys::Descriptor client)
      : loop_(loop), route_(std::move(route)), client_{std::move(client)} {}

  ~Connection() {
    client_.watch.reset();
    server_.watch.reset();
    // A stream that was cut must not look whole.
    if (!client_.ended) close_with_reset(server_.socket);
    if (!server_.ended) close_with_reset(client_.socket);
    if (meter_) meter_(client_.bytes, server_.bytes, true);
  }

  /// False if it is refused. Otherwise `over` is called in the end, and is to destroy it.
  bool start(std::function<void()> over) try {
    over_ = std::move(over);
    if (route_->admit) meter_ = route_->admit(flow_of(client_.socket.get()));
    if (route_->admit && !meter_) return false;
    adopt(client_);
    return dial();
  } catch (const sys::Error&) {
    return false;
  }

  bool was_admitted_to(std::uint16_t port) const { return route_->admit && route_->port == port; }
  bool is_backlogged() const { return !client_.unsent.empty() || !server_.unsent.empty(); }

 private:
  /// One socket, and the bytes that come from it.
  struct Side {
    sys::Descriptor socket;
    std::optional<sys::Watch> watch;
    std::string unsent;
    std::uint64_t bytes = 0;
    bool ended = false;
  };

  void adopt(Side& side) {
    send_without_delay(side.socket.get());
    side.watch.emplace(loop_, side.socket.get());
  }

  sys::EventLoop::Callback then(bool (Connection::*next)()) {
    return [this, next] {
      if (!(this->*next)()) std::exchange(over_, {})();
    };
  }

  // The rest return false when the connection is over.

  /// Starts on the next address.
  bool dial() {
    while (tried_ < route_->addresses.size()) {
      const SocketAddress target(route_->addresses[tried_++], route_->port);
      try {
        server_.watch.reset();
        server_.socket = route_->sockets(target.family(), SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (::connect(server_.socket.get(), target.get(), target.size()) != 0 &&
            errno != EINPROGRESS)
          continue;
        adopt(server_);
      } catch (const sys::Error&) {
        continue;
      }
      server_.watch->on_writable(then(&Connection::finish_dialling));
      return true;
    }
    return false;
  }

  bool finish_dialling() {
    const SocketAddress target(route_->addresses[tried_ - 1], route_->port);
    // A second connect reports how the first one went.
    if (::connect(server_.socket.get(), target.get(), target.size()) == 0) return transfer();
    if (errno != EALREADY) return errno == ECONNREFUSED && dial();
    server_.watch->on_writable(then(&Connection::finish_dialling));
    return true;
  }

  bool transfer() {
    // What the server said before it hung up on an upload still goes to the client.
    const bool up = move(client_, server_);
    const bool down = move(server_, client_);
    if (meter_ && !std::exchange(is_metered_soon_, true)) {
      meter_timer_.at(sys::EventLoop::Clock::now() + std::chrono::milliseconds(500), [this] {
        is_metered_soon_ = false;
        meter_(client_.bytes, server_.bytes, false);
      });
    }
    return up && down && !(client_.ended && server_.ended);
  }

  bool move(Side& source, Side& sink) {
    if (source.ended) return true;
    std::array<char, 65536> block;
    for (int turn = 0; turn < reads_per_turn; ++turn) {
      std::string_view bytes = source.unsent;
      if (bytes.empty()) {
        const ssize_t count = ::recv(source.socket.get(), block.data(), block.size(), MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN) return false;
        if (count < 0) break;
        if (count == 0) {
          source.ended = true;
          ::shutdown(sink.socket.get(), SHUT_WR);
          return true;
        }
        source.bytes += static_cast<std::size_t>(count);
        bytes = {block.data(), static_cast<std::size_t>(count)};
      }
      const ssize_t sent =
          ::send(sink.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN) return false;
      source.unsent =
          std::string(bytes.substr(static_cast<std::size_t>(std::max<ssize_t>(sent, 0))));
      if (sent < 0) break;
    }
    if (source.unsent.empty()) {
      source.watch->on_readable(then(&Connection::transfer));
    } else {
      sink.watch->on_writable(then(&Connection::transfer));
    }
    return true;
  }

  sys::EventLoop& loop_;
  std::shared_ptr<const Route> route_;
  Side client_;
  Side server_;
  std::size_t tried_ = 0;
  Meter meter_;
  sys::Timer meter_timer_{loop_};
  bool is_metered_soon_ = false;
  std::function<void()> over_;
};

Relay::Relay(sys::EventLoop& loop) : loop_(loop) {}

Relay::~Relay() = default;

int Relay::add(sys::Descriptor listener, Route route) {
  const int handle = listener.get();
  listeners_.try_emplace(
      handle, loop_, std::move(listener),
      std::bind_front(&Relay::accept, this, std::make_shared<const Route>(std::move(route))));
  return handle;
}

void Relay::remove(int handle) { listeners_.erase(handle); }

void Relay::cut_admitted(std::uint16_t port) {
  connections_.remove_if([&](const Connection& each) { return each.was_admitted_to(port); });
}

bool Relay::is_backlogged() const {
  return std::ranges::any_of(connections_, &Connection::is_backlogged);
}

void Relay::accept(const std::shared_ptr<const Route>& route, sys::Descriptor client) {
  if (connections_.size() >= config::limits::forwarded_connections) return close_with_reset(client);
  const auto added = connections_.emplace(connections_.end(), loop_, route, std::move(client));
  if (!added->start([this, added] { connections_.erase(added); })) connections_.erase(added);
}

}  // namespace devbox::netfw
