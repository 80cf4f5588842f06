#pragma once

#include <string_view>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::sandbox {

/// The command's variables: a few harmless ones of the host, devbox's own, and the settings'.
Environment plan_environment(const config::Settings& settings, const config::Locations& locations,
                             const FileRequest& request);

/// Whether `text` holds a URL with a password, or with a token for a user name.
bool has_url_credentials(std::string_view text);

}  // namespace devbox::sandbox
