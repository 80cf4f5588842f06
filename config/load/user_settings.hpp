#pragma once

#include "config/locations.hpp"
#include "config/policy/settings.hpp"

namespace devbox::config {

/// The user's and the organisation's settings, for a command that must work whatever state the
/// project's files are in. They lack the project's restrictions, so no sandbox may run with them.
Settings load_user_settings(const Locations& locations);

}  // namespace devbox::config
