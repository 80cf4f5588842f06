#pragma once

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Gives the package managers the user's settings, without credentials, and names in the plan the
/// CAs and whether there are logins for the proxy.
void add_package_settings(Layout& layout, const config::Settings& settings,
                          const Environment& host);

}  // namespace devbox::sandbox
