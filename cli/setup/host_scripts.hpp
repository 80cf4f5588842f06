#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::cli {

/// The Node to run outside, if `command` comes from the `#!` line of one of the user's own scripts:
/// a command on `PATH` or a global git hook, which no sandbox can write and no package installed.
/// Otherwise empty.
sys::Path host_interpreter(const std::vector<std::string>& command,
                           const config::Locations& locations);

}  // namespace devbox::cli
