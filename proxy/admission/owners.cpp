#include "proxy/admission/owners.hpp"

#include <sys/socket.h>

namespace devbox::proxy {

Owners::Owners(Loop& loop, sys::Descriptor socket)
    : wakeup_(loop), socket_(std::move(socket), wakeup_) {}

std::shared_ptr<Owner> Owners::look_up(const Flow& flow) {
  auto owner = awaited_.emplace_back(std::make_shared<Owner>());
  unsent_.push_back(OwnerQuery::about(flow));
  send();
  return owner;
}

void Owners::send() {
  while (!unsent_.empty() && socket_.writable()) {
    if (::send(socket_.fd(), &unsent_.front(), sizeof(OwnerQuery), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
      return socket_.await_writable();
    unsent_.pop_front();
  }
}

void Owners::receive() {
  std::array<char, owner_answer_bytes> packet;
  while (socket_.readable()) {
    if (awaited_.size() == unsent_.size()) return socket_.note_short_read();
    const ssize_t size = ::recv(socket_.fd(), packet.data(), packet.size(), MSG_DONTWAIT);
    if (size <= 0) return socket_.await_readable();
    const auto owner = std::move(awaited_.front());
    awaited_.pop_front();
    owner->set(read_owner_answer({packet.data(), static_cast<std::size_t>(size)}));
  }
}

Task<> Owners::run() {
  for (bool running = true; running; running = co_await wakeup_.until(never)) {
    receive();
    send();
  }
}

}  // namespace devbox::proxy
