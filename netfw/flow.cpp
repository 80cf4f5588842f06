#include "netfw/flow.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace devbox::netfw {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t ipv4_header = 20;
constexpr std::size_t ipv6_header = 40;
constexpr std::uint8_t tcp_header = 20;

std::uint16_t read16(std::span<const std::uint8_t> bytes, std::size_t at) {
  return static_cast<std::uint16_t>(bytes[at] << 8 | bytes[at + 1]);
}

void append16(Bytes& bytes, std::uint32_t value) {
  bytes.push_back(static_cast<std::uint8_t>(value >> 8));
  bytes.push_back(static_cast<std::uint8_t>(value));
}

}  // namespace

std::optional<Packet> Packet::parse(std::span<const std::uint8_t> bytes) {
  if (bytes.size() < ipv4_header) return std::nullopt;
  const bool v4 = bytes[0] >> 4 == 4;
  const std::size_t start = v4 ? (bytes[0] & 15U) * 4 : ipv6_header;
  const std::uint8_t protocol = bytes[v4 ? 9 : 6];
  if (bytes.size() < start + 8) return std::nullopt;
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) return std::nullopt;
  const config::Address source(v4 ? bytes.subspan(12, 4) : bytes.subspan(8, 16));
  const config::Address destination(v4 ? bytes.subspan(16, 4) : bytes.subspan(24, 16));
  return Packet{{protocol == IPPROTO_TCP, source, read16(bytes, start), destination,
                 read16(bytes, start + 2)},
                std::uint32_t{read16(bytes, start + 4)} << 16 | read16(bytes, start + 6)};
}

Bytes reset_for(const Packet& syn) {
  const Flow& flow = syn.flow;
  // The kernel fills in the length and the checksum of an IPv4 header.
  Bytes packet = flow.source.is_v4() ? Bytes{0x45, 0, 0, 0, 0, 0, 0, 0, 64, IPPROTO_TCP, 0, 0}
                                     : Bytes{0x60, 0, 0, 0, 0, tcp_header, IPPROTO_TCP, 64};
  const std::size_t addresses = packet.size();
  for (const std::uint8_t byte : flow.destination.bytes()) packet.push_back(byte);
  for (const std::uint8_t byte : flow.source.bytes()) packet.push_back(byte);
  const std::uint32_t acknowledged = syn.sequence + 1;
  constexpr std::uint32_t size_and_flags = tcp_header / 4 << 12 | TH_RST | TH_ACK;
  for (const std::uint32_t word :
       std::initializer_list<std::uint32_t>{flow.destination_port, flow.source_port, 0, 0,
                                            acknowledged >> 16, acknowledged, size_and_flags, 0}) {
    append16(packet, word);
  }
  // RFC 9293, 3.1: the sum covers the addresses, the protocol, the length and the segment.
  std::uint32_t sum = IPPROTO_TCP + tcp_header;
  for (std::size_t at = addresses; at < packet.size(); at += 2) sum += read16(packet, at);
  while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
  append16(packet, ~sum);
  append16(packet, 0);
  return packet;
}

}  // namespace devbox::netfw
