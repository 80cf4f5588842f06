#include "proxy/io/socket.hpp"

#include <netinet/in.h>

#include <cstring>

#include "proxy/io/poller.hpp"

namespace devbox::proxy {

SocketAddress::SocketAddress(const config::Address& address, std::uint16_t port) {
  if (address.is_v4()) {
    auto& v4 = reinterpret_cast<sockaddr_in&>(storage);
    v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&v4.sin_addr, address.bytes().data(), sizeof v4.sin_addr);
    size = sizeof v4;
  } else {
    auto& v6 = reinterpret_cast<sockaddr_in6&>(storage);
    v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&v6.sin6_addr, address.bytes().data(), sizeof v6.sin6_addr);
    size = sizeof v6;
  }
}

std::optional<SocketAddress> SocketAddress::from(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) {
    return std::nullopt;
  }
  SocketAddress result;
  result.size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::memcpy(&result.storage, address, result.size);
  return result;
}

config::Address SocketAddress::address() const {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&storage);
  return config::Address(
      storage.ss_family == AF_INET
          ? std::span(bytes + offsetof(sockaddr_in, sin_addr), sizeof(in_addr))
          : std::span(bytes + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr)));
}

std::uint16_t SocketAddress::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  std::uint16_t port = 0;
  std::memcpy(&port, reinterpret_cast<const char*>(&storage) + offsetof(sockaddr_in, sin_port), 2);
  return ntohs(port);
}

struct Socket::State final : Poller::Watcher {
  State(sys::Descriptor given, Wakeup& first)
      : descriptor(std::move(given)), poller(first.loop().poller()), wakeup(&first) {
    poller.add(descriptor.get(), *this);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { poller.remove(descriptor.get(), *this); }

  void changed(std::uint32_t events) override {
    constexpr std::uint32_t broken = EPOLLHUP | EPOLLERR;
    reads_stop_short |= (events & (broken | EPOLLRDHUP | EPOLLPRI)) != 0;
    const bool to_read = (events & (broken | EPOLLIN)) != 0 && !std::exchange(readable, true);
    const bool to_write = (events & (broken | EPOLLOUT)) != 0 && !std::exchange(writable, true);
    if (to_read || to_write) wakeup->notify_now();
  }

  void await(bool& ready) {
    if (std::exchange(ready, false)) poller.look_again(descriptor.get(), *this);
  }

  sys::Descriptor descriptor;
  Poller& poller;
  Vigil::Ward ward{poller.vigil(), descriptor.get()};
  Wakeup* wakeup;
  bool readable = true;
  bool writable = true;
  /// A read stops before the end of the stream, an error or urgent data, which then get no event
  /// of their own.
  bool reads_stop_short = false;
};

Socket::Socket(sys::Descriptor descriptor, Wakeup& wakeup)
    : state_(std::make_unique<State>(std::move(descriptor), wakeup)) {}

Socket::Socket(Socket&&) noexcept = default;
Socket& Socket::operator=(Socket&&) noexcept = default;
Socket::~Socket() = default;

int Socket::fd() const { return state_->descriptor.get(); }
void Socket::attach(Wakeup& wakeup) { state_->wakeup = &wakeup; }
bool Socket::readable() const { return state_->readable; }
bool Socket::writable() const { return state_->writable; }
void Socket::await_readable() { state_->await(state_->readable); }
void Socket::await_writable() { state_->await(state_->writable); }

void Socket::note_short_read() {
  if (state_->reads_stop_short) await_readable();
  state_->readable = false;
}

}  // namespace devbox::proxy
