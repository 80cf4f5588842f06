#include "proxy/dns/wire.hpp"

namespace devbox::proxy::dns {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t header_bytes = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_name = 255;

std::size_t byte_at(std::string_view packet, std::size_t at) {
  return static_cast<unsigned char>(packet[at]);
}

std::uint16_t number_at(std::string_view packet, std::size_t at) {
  return static_cast<std::uint16_t>(byte_at(packet, at) << 8 | byte_at(packet, at + 1));
}

}  // namespace

std::optional<Query> Query::parse(std::string_view packet) {
  constexpr std::size_t reply_and_opcode_bits = 0xf8;
  if (packet.size() <= header_bytes || (byte_at(packet, 2) & reply_and_opcode_bits) != 0 ||
      number_at(packet, 4) != 1) {
    return std::nullopt;
  }
  std::string name;
  std::size_t at = header_bytes;
  while (const std::size_t size = byte_at(packet, at)) {
    // Larger sizes are pointers, and the first name has nothing to point at.
    const std::size_t next = at + 1 + size;
    if (size > longest_label || next >= packet.size() || next - header_bytes >= longest_name) {
      return std::nullopt;
    }
    if (!name.empty()) name += '.';
    for (const char c : packet.substr(at + 1, size))
      name += c == '.' ? "\\."sv : std::string_view(&c, 1);
    at = next;
  }
  const std::size_t end = at + 5;
  if (end > packet.size() || number_at(packet, at + 3) != 1) return std::nullopt;
  return Query{std::move(name), number_at(packet, at + 1), std::string(packet.substr(0, end))};
}

std::string Query::reply(Code code, const std::optional<config::Address>& address) const {
  std::string packet = asked;
  packet[2] = static_cast<char>(0x80 | (asked[2] & 1));          // A reply; recursion as desired.
  packet[3] = static_cast<char>(0x80 | static_cast<int>(code));  // Recursion is available.
  packet.replace(6, 6, address ? "\0\1\0\0\0\0"sv : "\0\0\0\0\0\0"sv);
  if (address) {
    // The question's name, type A, class IN, 60 seconds to live, 4 bytes.
    packet += "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4"sv;
    packet.append(address->bytes().begin(), address->bytes().end());
  }
  return packet;
}

}  // namespace devbox::proxy::dns
