#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/discover/excerpt.hpp"
#include "config/locations.hpp"

/// The user's settings of package managers, as data/files/package_managers.json describes them.
namespace devbox::config {

/// One file, or the variables with one prefix.
struct PackageSource {
  bool is_system_file() const { return !file.empty() && target.empty(); }

  std::string family;  ///< The preset: "npm", "pypi", "crates", "go" or "maven".
  std::string tool;    ///< The profile of the tool that reads it.
  std::string name;    ///< For people.
  sys::Path file;      ///< On the host. Empty for variables.
  sys::Path target;    ///< Where the tool looks inside, relative to the home.
  Excerpt::Syntax syntax = Excerpt::Syntax::ini;
  /// False if a sandbox may have written it. It then opens nothing, and has no credentials.
  bool is_users = true;
  Excerpt excerpt;
  Variables variables;  ///< What may go inside of the variables.
};

/// Those of `family`, or of all if it is empty. A file of the home is listed even if it is missing.
std::vector<PackageSource> read_package_sources(const Locations& locations, const Variables& host,
                                                std::span<const sys::Path> writable,
                                                std::string_view family = {});

/// Those of `family` for this process's user and variables.
std::vector<PackageSource> own_package_sources(std::string_view family, const Locations& locations);

/// The URLs below which the registries that the user's own `sources` name for `family` serve their
/// packages, without a final slash.
std::vector<std::string> mirrors_in(const std::vector<PackageSource>& sources,
                                    std::string_view family);

/// The same for this process's user and variables. The project has no say.
std::vector<std::string> find_mirrors(std::string_view family, const Locations& locations);

/// The registries of `family` that the files at the project's root name. A sandbox may have written
/// those, so they must open nothing.
std::vector<std::string> project_registries(std::string_view family, const Locations& locations);

/// The content of one of the user's files. Empty if it is missing, or a link in `writable` leads to
/// it. `is_users` becomes false if it lies there.
std::string read_users_file(const sys::Path& file, std::span<const sys::Path> writable,
                            bool& is_users);

}  // namespace devbox::config
