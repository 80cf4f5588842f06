#include "sandbox/link.hpp"

#include "sys/message.hpp"

namespace devbox::sandbox {
namespace {

/// A message travels in packets that fit any socket's buffer. Each starts with one of the marks.
constexpr std::size_t piece_bytes = 16 << 10;
constexpr char more = '+';
constexpr char last = '.';

}  // namespace

bool Link::send(const sys::FieldWriter& message, std::span<const int> descriptors) {
  const std::lock_guard lock(sending_);
  std::string_view rest = message.bytes;
  do {
    std::string packet(1, rest.size() > piece_bytes ? more : last);
    packet += rest.substr(0, piece_bytes);
    rest.remove_prefix(packet.size() - 1);
    // After a lost piece nothing would read as it was meant, and a caller would wait for ever.
    if (!sys::send_message(socket_.get(), packet,
                           rest.empty() ? descriptors : descriptors.first(0))) {
      shut_down();
      return false;
    }
  } while (!rest.empty());
  return true;
}

std::optional<Received> Link::receive() {
  Received message;
  std::array<char, 1 + piece_bytes> packet;
  do {
    std::array<int, 2> given{};
    ssize_t size = sys::receive_message(socket_.get(), packet, given);
    // An end that leaves a message unread resets the connection, ahead of its last words.
    if (size < 0 && errno == ECONNRESET) size = sys::receive_message(socket_.get(), packet, given);
    message.descriptors.clear();
    for (const int fd : given) message.descriptors.emplace_back(fd);
    if (size <= 0 || message.bytes.size() + static_cast<std::size_t>(size) - 1 > limit_) return {};
    message.bytes.insert(message.bytes.end(), packet.begin() + 1, packet.begin() + size);
  } while (packet[0] == more);
  message.rest = {message.bytes.data(), message.bytes.size()};
  return message;
}

Received Link::call(const sys::FieldWriter& request, std::span<const int> descriptors) {
  const std::lock_guard lock(calling_);
  send(request, descriptors);
  auto reply = receive();
  if (!reply) throw sys::Error(gone_);
  const std::string cause(reply->text());
  const std::string remedy(reply->text());
  if (!cause.empty()) throw sys::Error(cause, remedy);
  return std::move(*reply);
}

bool Link::reply(const std::function<void(sys::FieldWriter&)>& action) {
  sys::FieldWriter message;
  try {
    action(message.text("").text(""));
  } catch (const sys::Error& error) {
    message = sys::FieldWriter().text(error.what()).text(error.remedy());
  } catch (const std::exception& error) {
    message = sys::FieldWriter().text(error.what());
  }
  return send(message);
}

void Link::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace devbox::sandbox
