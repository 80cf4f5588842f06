#include "proxy/admission/owner_client.hpp"

#include "sys/ipc/channel.hpp"

namespace devbox::proxy {
namespace {

OwnerQuery::Reply owner_in(sys::ipc::Envelope& reply) try {
  return reply.open_reply<OwnerQuery>();
} catch (const sys::Error&) {
  return std::nullopt;
}

}  // namespace

OwnerClient::OwnerClient(Loop& loop, sys::Descriptor socket)
    : wakeup_(loop),
      channel_(std::make_unique<sys::ipc::Channel>(std::move(socket), sys::ipc::unlimited)),
      socket_(channel_->descriptor(), wakeup_) {}

OwnerClient::~OwnerClient() = default;

std::shared_ptr<PendingOwner> OwnerClient::look_up(const Flow& flow) {
  auto owner = awaited_.emplace_back(std::make_shared<PendingOwner>());
  unsent_.push_back({flow});
  send();
  return owner;
}

void OwnerClient::send() {
  while (!unsent_.empty() && socket_.writable()) {
    if (!channel_->try_send(unsent_.front())) return socket_.await_writable();
    unsent_.pop_front();
  }
}

void OwnerClient::receive() {
  while (socket_.readable()) {
    if (awaited_.size() == unsent_.size()) return socket_.note_short_read();
    auto reply = channel_->try_receive();
    if (!reply) return socket_.await_readable();
    const auto owner = std::move(awaited_.front());
    awaited_.pop_front();
    owner->set(owner_in(*reply));
  }
}

Task<> OwnerClient::run() {
  for (bool running = true; running; running = co_await wakeup_.until(never)) {
    receive();
    send();
  }
}

}  // namespace devbox::proxy
