#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "config/address.hpp"

namespace devbox::netfw {

/// The packets of one socket in the sandbox, with the destination that the socket asked for.
struct Flow {
  bool tcp;  ///< Else UDP.
  config::Address source;
  std::uint16_t source_port;
  config::Address destination;
  std::uint16_t destination_port;
};

/// The start of a TCP or UDP packet.
struct Packet {
  /// Nothing for other protocols, and for bytes that end too soon.
  static std::optional<Packet> parse(std::span<const std::uint8_t> bytes);

  Flow flow;
  std::uint32_t sequence;  ///< TCP only.
};

/// The IP packet with which a closed port answers `syn`.
std::vector<std::uint8_t> reset_for(const Packet& syn);

}  // namespace devbox::netfw
