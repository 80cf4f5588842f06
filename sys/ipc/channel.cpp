#include "sys/ipc/channel.hpp"

#include <algorithm>

#include "sys/message.hpp"

namespace devbox::sys::ipc {
namespace {

/// A message travels in packets that fit any socket's buffer. Each starts with one of the marks.
constexpr std::size_t piece_bytes = 16 << 10;
constexpr char more = '+';
constexpr char last = '.';

}  // namespace

std::string_view Envelope::name() try {
  return Decoder(bytes_, descriptors_).text();
} catch (const Malformed&) {
  return {};
}

void Envelope::throw_if_failure() {
  if (name() != name_of<Failure>()) return;
  Failure failure = open<Failure>();
  throw Error(failure.cause, std::move(failure.remedy));
}

bool Channel::send_encoded(const Encoder& message) {
  const std::lock_guard lock(sending_);
  std::string_view bytes = message.bytes;
  std::span<const int> descriptors = message.descriptors;
  while (!bytes.empty() || !descriptors.empty()) {
    const auto piece = bytes.substr(0, piece_bytes);
    const auto attached = descriptors.first(std::min(descriptors.size(), descriptors_per_message));
    bytes.remove_prefix(piece.size());
    descriptors = descriptors.subspan(attached.size());
    std::string packet(1, bytes.empty() && descriptors.empty() ? last : more);
    if (!send_message(socket_.get(), packet.append(piece), attached)) {
      // After a lost piece nothing would read as it was meant, and a caller would wait for ever.
      shut_down();
      return false;
    }
  }
  return true;
}

bool Channel::try_send_encoded(const Encoder& message) {
  if (message.bytes.size() > piece_bytes) throw std::length_error("a message is too long to try");
  const std::unique_lock lock(sending_, std::try_to_lock);
  return lock &&
         send_message(socket_.get(), last + message.bytes, message.descriptors, MSG_DONTWAIT);
}

Envelope Channel::exchange(const Encoder& request) {
  const std::lock_guard lock(calling_);
  send_encoded(request);
  auto reply = receive();
  if (!reply) throw Disconnected(peer_ + " has ended unexpectedly");
  return *std::move(reply);
}

std::optional<Envelope> Channel::try_receive() { return receive(MSG_DONTWAIT); }

std::optional<Envelope> Channel::receive(int flags) {
  std::array<char, 1 + piece_bytes> packet;
  std::array<int, descriptors_per_message> given{};
  while (!ended_) {
    // With MSG_TRUNC the size is the packet's, even if that is more than was read.
    const ssize_t size = receive_message(socket_.get(), packet, given, flags | MSG_TRUNC);
    if (size < 0 && errno == EAGAIN && flags != 0) return std::nullopt;
    for (const int fd : given) {
      if (fd >= 0) arriving_.descriptors_.emplace_back(fd);
    }
    // A piece that brings nothing could be sent for ever.
    const bool in_order = size > (given[0] < 0 ? 1 : 0) &&
                          std::cmp_less_equal(size, packet.size()) &&
                          (packet[0] == more || packet[0] == last) &&
                          std::cmp_less_equal(size - 1, limits_.bytes - arriving_.bytes_.size()) &&
                          arriving_.descriptors_.size() <= limits_.descriptors;
    if (!in_order) break;
    arriving_.bytes_.append(&packet[1], size - 1);
    if (packet[0] == last) return std::exchange(arriving_, {});
  }
  ended_ = true;
  arriving_ = {};
  shut_down();
  return std::nullopt;
}

void Channel::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace devbox::sys::ipc
