#include "proxy/io/socket.hpp"

#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <netinet/in.h>

#include <cstring>

#include "proxy/io/loop.hpp"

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

// Shared with the pending waits, which can complete after the socket is gone.
struct Socket::State : std::enable_shared_from_this<State> {
  using Handle = asio::posix::basic_stream_descriptor<Executor>;

  State(int descriptor, Wakeup& first)
      : handle(first.loop().context().get_executor(), descriptor), wakeup(&first) {}

  void await(Handle::wait_type event, bool& ready) {
    if (!std::exchange(ready, false)) return;
    handle.async_wait(event, [self = shared_from_this(), &ready](const boost::system::error_code&) {
      ready = true;
      if (self->wakeup != nullptr) self->wakeup->notify_now();
    });
  }

  Handle handle;
  Wakeup* wakeup;
  bool readable = true;
  bool writable = true;
};

Socket::Socket(sys::Descriptor descriptor, Wakeup& wakeup)
    : state_(std::make_shared<State>(descriptor.get(), wakeup)) {
  descriptor.release();
}

Socket::~Socket() {
  if (!state_) return;
  state_->wakeup = nullptr;
  const State::Handle closing = std::move(state_->handle);
}

int Socket::fd() const { return state_->handle.native_handle(); }
void Socket::attach(Wakeup& wakeup) { state_->wakeup = &wakeup; }
bool Socket::readable() const { return state_->readable; }
bool Socket::writable() const { return state_->writable; }
void Socket::await_readable() { state_->await(State::Handle::wait_read, state_->readable); }
void Socket::await_writable() { state_->await(State::Handle::wait_write, state_->writable); }

}  // namespace devbox::proxy
