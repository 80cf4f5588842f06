#pragma once

#include <string_view>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::sandbox {

/// The command's variables: a few harmless ones of the host, devbox's own, and the settings'.
Environment plan_environment(const config::Settings& settings, const config::Locations& locations,
                             const FileRequest& request);

}  // namespace devbox::sandbox
