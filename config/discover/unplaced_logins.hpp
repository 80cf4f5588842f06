#pragma once

#include "config/discover/package_settings.hpp"
#include "config/user_setup.hpp"

namespace devbox::config {

/// Tells of the logins in `source` for a registry that `project` knows by name, and whose URL none
/// of the user's `sources` has. They stay unused, or any clone could have one sent to itself.
void report_unplaced_logins(const PackageSource& source, const std::vector<PackageSource>& sources,
                            const sys::Path& project, UserSetup& setup);

}  // namespace devbox::config
