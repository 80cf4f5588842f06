#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/locations.hpp"

namespace devbox::config {

/// Where the user's own settings have `manager` ("npm", "yarn", "apt" or "conda") fetch packages
/// from, as URLs without credentials or a final slash. The project has no say. The manager is asked
/// once, and again when it or its settings change.
std::vector<std::string> find_registries(std::string_view manager, const Locations& locations);

}  // namespace devbox::config
