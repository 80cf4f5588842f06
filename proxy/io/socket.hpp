#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "config/address.hpp"
#include "sys/descriptor.hpp"

namespace devbox::proxy {

class Wakeup;

/// An address and port, in the kernel's form and in ours.
struct SocketAddress {
  SocketAddress() = default;
  SocketAddress(const config::Address& address, std::uint16_t port);
  /// Copies an IPv4 or IPv6 address; nothing for null and for other families.
  static std::optional<SocketAddress> from(const sockaddr* address);

  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage); }
  config::Address address() const;
  std::uint16_t port() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

/// A non-blocking socket that remembers whether a system call on it is worth making, and notifies
/// its Wakeup when that changes.
class Socket {
 public:
  Socket(sys::Descriptor descriptor, Wakeup& wakeup);
  Socket(Socket&&) noexcept;
  Socket& operator=(Socket&&) noexcept;
  ~Socket();

  int fd() const;
  void attach(Wakeup& wakeup);

  bool readable() const;
  bool writable() const;
  /// Tell it that the kernel has nothing more to read, or takes no more.
  void await_readable();
  void await_writable();
  /// The same as `await_readable` after a read that did not fill its buffer, and cheaper.
  void note_short_read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::proxy
