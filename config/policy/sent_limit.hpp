#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/policy/rule.hpp"

namespace devbox::config {

/// The most that one run may send to some hosts, taken together.
struct SentLimit {
  bool covers(const Host& host, std::uint16_t port) const {
    return !hosts || (hosts->covers(host) && hosts->port.value_or(port) == port);
  }

  std::optional<Rule> hosts;  ///< Nothing for every host.
  std::uint64_t bytes;
  std::string name;  ///< The hosts as written.
  std::string source;
};

}  // namespace devbox::config
