#include "sandbox/channels/ssh_agent.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstring>

#include "sys/descriptor.hpp"

namespace devbox::sandbox {
namespace {

using namespace std::string_view_literals;

// A message is a 32-bit length, a type and a body (draft-miller-ssh-agent).
constexpr std::size_t length_bytes = 4;
constexpr std::uint32_t longest_message = 256 << 10;
constexpr auto request_identities = "\x0b"sv;
constexpr auto sign_request = "\x0d"sv;
/// Keys that are limited to certain hosts work only with this extension.
constexpr auto session_bind = "\x1b\0\0\0\x18session-bind@openssh.com"sv;
constexpr auto failure = "\0\0\0\1\5"sv;

/// One message with its length, or nothing.
std::string receive(int socket) {
  std::uint32_t length = 0;
  if (::recv(socket, &length, length_bytes, MSG_WAITALL) != length_bytes) return {};
  const std::uint32_t size = ntohl(length);
  if (size == 0 || size > longest_message) return {};
  std::string message(length_bytes + size, '\0');
  std::memcpy(message.data(), &length, length_bytes);
  return ::recv(socket, &message[length_bytes], size, MSG_WAITALL) == size ? message : "";
}

bool is_allowed(std::string_view message) {
  message.remove_prefix(length_bytes);
  return message.starts_with(request_identities) || message.starts_with(sign_request) ||
         message.starts_with(session_bind);
}

}  // namespace

void filter_ssh_agent(int client, int agent) {
  for (std::string request; !(request = receive(client)).empty();) {
    std::string reply(failure);
    if (is_allowed(request)) reply = sys::write_all(agent, request) ? receive(agent) : "";
    if (reply.empty() || !sys::write_all(client, reply)) return;
  }
}

}  // namespace devbox::sandbox
