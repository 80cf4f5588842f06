#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::cli {

/// Whether `command` is the interpreter of one of the user's own scripts, started by its `#!` line:
/// a command on `PATH` or a global git hook, which no sandbox can write and no package installed.
bool is_host_script(const std::vector<std::string>& command, const config::Locations& locations);

}  // namespace devbox::cli
