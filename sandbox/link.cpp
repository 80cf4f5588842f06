#include "cli/run/proxy/link.hpp"

#include "sys/error.hpp"
#include "sys/message.hpp"

namespace devbox::cli {
namespace {

/// A message travels in packets that fit any socket's buffer. Each starts with one of the marks.
constexpr std::size_t piece_bytes = 16 << 10;
constexpr char more = '+';
constexpr char last = '.';

}  // namespace

void Link::send(const FieldWriter& message, std::span<const int> descriptors) {
  const std::lock_guard lock(sending_);
  std::string_view rest = message.bytes;
  do {
    std::string packet(1, rest.size() > piece_bytes ? more : last);
    packet += rest.substr(0, piece_bytes);
    rest.remove_prefix(packet.size() - 1);
    // After a lost piece nothing would read as it was meant, and a caller would wait for ever.
    if (!sys::send_message(socket_.get(), packet,
                           rest.empty() ? descriptors : descriptors.first(0))) {
      return shut_down();
    }
  } while (!rest.empty());
}

std::optional<Received> Link::receive() {
  Received message;
  std::array<char, 1 + piece_bytes> packet;
  do {
    std::array<int, 2> given{};
    const ssize_t size = sys::receive_message(socket_.get(), packet, given);
    message.descriptors.clear();
    for (const int fd : given) message.descriptors.emplace_back(fd);
    if (size <= 0 || message.bytes.size() + static_cast<std::size_t>(size) - 1 > limit_) return {};
    message.bytes.insert(message.bytes.end(), packet.begin() + 1, packet.begin() + size);
  } while (packet[0] == more);
  message.rest = {message.bytes.data(), message.bytes.size()};
  return message;
}

Received Link::call(const FieldWriter& request, std::span<const int> descriptors) {
  const std::lock_guard lock(calling_);
  send(request, descriptors);
  auto reply = receive();
  if (!reply) throw sys::Error("the proxy has ended unexpectedly");
  const std::string cause(reply->text());
  const std::string remedy(reply->text());
  if (!cause.empty()) throw sys::Error(cause, remedy);
  return std::move(*reply);
}

void Link::reply(const std::function<void(FieldWriter&)>& action) {
  FieldWriter message;
  try {
    action(message.text("").text(""));
  } catch (const sys::Error& error) {
    message = FieldWriter().text(error.what()).text(error.remedy());
  } catch (const std::exception& error) {
    message = FieldWriter().text(error.what());
  }
  send(message);
}

void Link::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace devbox::cli
