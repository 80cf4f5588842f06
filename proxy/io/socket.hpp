#pragma once

#include <memory>

#include "config/policy/socket_address.hpp"
#include "sys/descriptor.hpp"

namespace devbox::proxy {

class Wakeup;

using config::SocketAddress;

/// A non-blocking socket that remembers whether a system call on it is worth making, and notifies
/// its Wakeup when that changes.
class Socket {
 public:
  Socket(sys::Descriptor descriptor, Wakeup& wakeup);
  /// For a descriptor that something else owns, and that outlives it.
  Socket(int borrowed, Wakeup& wakeup);
  Socket(Socket&&) noexcept;
  Socket& operator=(Socket&&) noexcept;
  ~Socket();

  int fd() const;
  void attach(Wakeup& wakeup);
  /// Has the connection broken if its peer vanishes. On loopback none does.
  void detect_dead_peer();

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
