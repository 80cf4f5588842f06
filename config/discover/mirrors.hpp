#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/discover/excerpt.hpp"
#include "config/locations.hpp"

namespace devbox::config {

/// One of the user's settings files for a package manager.
struct RegistryFile {
  std::string_view family;  ///< "npm", "pypi", "crates" or "go".
  sys::Path source;         ///< On the host. It need not exist.
  /// Where the tool looks inside, relative to the home. Empty for a file of the system.
  sys::Path target;
  Excerpt::Syntax syntax;
  std::string_view keys;  ///< What may go inside, for `Excerpt::of`.
};

using Variables = std::map<std::string, std::string>;

std::vector<RegistryFile> registry_files(const Locations& locations, const Variables& host);

/// The variables that choose a registry for `family`, or for any if it is empty, without their
/// credentials.
std::map<std::string, Excerpt> registry_variables(const Variables& host, std::string_view family);

/// The URLs below which the registries of the user's own settings for `family` serve their
/// packages, without a final slash. The project has no say.
std::vector<std::string> find_mirrors(std::string_view family, const Locations& locations);

}  // namespace devbox::config
