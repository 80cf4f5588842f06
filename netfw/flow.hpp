#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "config/policy/socket_address.hpp"

namespace devbox::netfw {

using config::Flow;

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
