#include "sandbox/vm/link/link.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace devbox::sandbox::vm {
namespace {

/// A message follows its size, as both ends have it in memory.
using Size = std::uint32_t;

constexpr std::size_t congestion_bytes = 256 << 10;
/// Room for the longest command. Only a peer that asks and does not listen gets there.
constexpr std::size_t most_unsent_bytes = 32 << 20;

}  // namespace

Link::Link(sys::Descriptor port, std::size_t most_bytes)
    : port_(std::move(port)), most_bytes_(most_bytes) {
  sys::checked(::fcntl(port_.get(), F_SETFL, O_NONBLOCK), "cannot set up the VM's serial port");
}

bool Link::is_congested() const { return unsent_.size() >= congestion_bytes; }

void Link::queue(std::string_view message) {
  if (unsent_.size() + message.size() > most_unsent_bytes)
    throw sys::Error("the VM does not read its serial port");
  const auto size = static_cast<Size>(message.size());
  unsent_.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
}

void Link::watch(Poller& poller) {
  // Congested streams are not watched in this round, so it must not wait once there is room.
  const bool was_congested = is_congested();
  flush();
  poller.add(port_.get(), POLLIN | (was_congested || !unsent_.empty() ? POLLOUT : 0),
             [this](int events) {
               if ((events & ~POLLOUT) != 0) receive();
             });
}

void Link::flush() {
  std::string_view rest = unsent_;
  for (ssize_t count = 0;
       !rest.empty() && (count = ::write(port_.get(), rest.data(), rest.size())) > 0;) {
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
  unsent_.erase(0, unsent_.size() - rest.size());
}

void Link::receive() {
  std::array<char, 65536> block;
  const ssize_t count = ::read(port_.get(), block.data(), block.size());
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) throw sys::Error("the VM has stopped");
  arrived_.append(block.data(), static_cast<std::size_t>(count));

  std::string_view rest = arrived_;
  for (Size size = 0; rest.size() >= sizeof size; rest.remove_prefix(sizeof size + size)) {
    std::memcpy(&size, rest.data(), sizeof size);
    if (size > most_bytes_) throw sys::ipc::Malformed();
    if (rest.size() < sizeof size + size) break;
    std::vector<sys::Descriptor> none;
    sys::ipc::Decoder in(rest.substr(sizeof size, size), none);
    const auto handler = handlers_.find(in.text());
    if (handler == handlers_.end()) throw sys::ipc::Malformed();
    handler->second(in);
  }
  arrived_.erase(0, arrived_.size() - rest.size());
}

}  // namespace devbox::sandbox::vm
