#include "sys/events/acceptor.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace devbox::sys {

Acceptor::Acceptor(EventLoop& loop, Descriptor listener, Accept accept)
    : listener_(std::move(listener)),
      accept_(std::move(accept)),
      watch_(loop, listener_.get()),
      retry_(loop) {
  await();
}

void Acceptor::await() {
  watch_.on_readable([this] { take(); });
}

void Acceptor::take() {
  Descriptor connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!connection && errno != EAGAIN) {
    // Out of descriptors, the listener stays readable.
    return retry_.at(EventLoop::Clock::now() + std::chrono::milliseconds(50), [this] { await(); });
  }
  await();
  try {
    if (connection) accept_(std::move(connection));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The client sees its connection end.
  }
}

}  // namespace devbox::sys
