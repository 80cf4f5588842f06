#include "config/policy/network_settings.hpp"

#include <array>

namespace devbox::config {

std::string_view name(Mode mode) {
  return std::array{"deny", "loopback", "allow", "all"}[static_cast<std::size_t>(mode)];
}

std::string_view name(Unknown unknown) {
  return std::array{"deny", "ask", "learn", "judge"}[static_cast<std::size_t>(unknown)];
}

}  // namespace devbox::config
