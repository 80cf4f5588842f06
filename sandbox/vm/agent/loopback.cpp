#include "sandbox/vm/agent/loopback.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace devbox::sandbox::vm {
namespace {

union Address {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

sys::Descriptor attached(const char* text, std::uint16_t port, decltype(::connect) attach) {
  Address address{};
  const bool is_v4 = ::inet_pton(AF_INET, text, &address.v4.sin_addr) == 1;
  if (!is_v4) ::inet_pton(AF_INET6, text, &address.v6.sin6_addr);
  address.v4.sin_family = is_v4 ? AF_INET : AF_INET6;
  address.v4.sin_port = htons(port);
  sys::Descriptor socket(::socket(address.v4.sin_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // A connection on one machine is made or refused at once, unless the server's queue is full.
  const timeval patience{.tv_usec = 200'000};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (attach(socket.get(), &address.any, sizeof address) != 0 && errno != EINPROGRESS) return {};
  ::fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  return socket;
}

std::uint16_t port_of(int socket, decltype(::getsockname) end) {
  Address address{};
  socklen_t size = sizeof address;
  end(socket, &address.any, &size);
  return ntohs(address.v4.sin_port);
}

}  // namespace

sys::Descriptor listen_on(const char* address, std::uint16_t port) {
  sys::Descriptor socket = attached(address, port, ::bind);
  if (::listen(socket.get(), SOMAXCONN) != 0) socket.reset();
  return socket;
}

sys::Descriptor connect_to(const char* address, std::uint16_t port) {
  return attached(address, port, ::connect);
}

sys::Descriptor accept_from(int listener) {
  return sys::Descriptor(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

std::uint16_t own_port(int socket) { return port_of(socket, ::getsockname); }

std::uint16_t peer_port(int socket) { return port_of(socket, ::getpeername); }

}  // namespace devbox::sandbox::vm
