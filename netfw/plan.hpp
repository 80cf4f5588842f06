#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/policy/address.hpp"

namespace devbox::config {
class NetworkPolicy;
}  // namespace devbox::config

namespace devbox::netfw {

/// The sandbox's own address, in every mode.
inline constexpr const char* own_address = "198.19.0.2";
inline constexpr const char* pasta_device = "tap0";

/// Where devbox listens inside. The ports are privileged, so the sandbox loses none it could bind.
inline constexpr const char* listener_address = "127.19.0.1";
inline constexpr std::uint16_t listener_port = 1019;
inline constexpr std::uint16_t stub_port = 53;

/// The nflog group of the ruleset, and the prefixes that say what became of a packet.
inline constexpr std::uint16_t log_group = 1;
inline constexpr std::string_view logged_passed = "passed";
/// The kernel's answer to a connection to a port of the sandbox's own loopback that is closed.
inline constexpr std::string_view logged_closed = "closed";
inline constexpr std::string_view logged_refused = "refused";
/// A refused SYN that devbox answers itself, once it has seen whose it is.
inline constexpr std::string_view logged_held = "held";

struct UdpDestination {
  config::Address address;
  std::uint16_t port;
};

/// What the sandbox's network namespace is set up with.
struct NetworkPlan {
  bool pasta = false;
  bool egress = false;
  std::vector<UdpDestination> udp;  ///< The only packets that leave the namespace.
  bool guest = false;               ///< The command is in a VM, behind `guest::device`.
};

/// Keeps the `udp://` rules that `policy` upholds.
NetworkPlan plan_network(const config::NetworkPolicy& policy);

/// The nftables script for `plan`. Loading it replaces an earlier one.
std::string ruleset(const NetworkPlan& plan);

/// pasta's command line, for the network namespace at the path `target`.
std::vector<std::string> pasta_arguments(const std::string& target);

}  // namespace devbox::netfw
