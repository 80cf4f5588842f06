#pragma once

#include <string>
#include <vector>

namespace devbox::sandbox::containers {

/// For each pasta of the engine. They turn a container's packets into sockets of the sandbox, which
/// the ruleset takes like any other's. With every address given, they work in every network mode.
inline std::vector<std::string> pasta_options(const char* device) {
  // clang-format off
  return {"-4", "-i", "lo", "-I", device, "-M", "02:00:c6:13:01:01",
          "-a", "198.19.1.2", "-n", "24", "-g", "198.19.1.1", "--no-map-gw", "--no-dhcp", "--no-icmp",
          "-t", "none", "-u", "none", "-T", "none", "-U", "none"};
  // clang-format on
}

}  // namespace devbox::sandbox::containers
