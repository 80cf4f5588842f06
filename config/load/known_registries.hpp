#pragma once

#include "config/locations.hpp"
#include "config/policy/packages.hpp"

namespace devbox::config {

/// Puts the public registries and the user's mirrors before those that `packages` has, and the
/// project's after them. Returns a note on each that it has to leave out.
std::vector<std::string> add_known_registries(PackagePolicy& packages, const Locations& locations);

}  // namespace devbox::config
