#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::workspace {

/// What the gate has to tell of one run.
struct Summary {
  /// Lines for the user, not yet made printable.
  std::vector<std::string> lines(const config::Locations& locations) const;
  /// The line on stand-ins, which the sandbox has "read" or "had". Empty if there are none.
  std::string stand_in_line(const config::Locations& locations, std::string_view verb) const;

  std::vector<sys::Path> held;
  std::vector<sys::Path> held_in_dependencies;
  std::map<sys::Path, std::string> passed;                  ///< What to say of each.
  std::map<sys::Path, std::vector<std::string>> stand_ins;  ///< That were read, with their keys.
  std::map<sys::Path, std::string> failures;
};

/// `path` as short as it can be named from the current directory.
std::string short_name(const sys::Path& path, const config::Locations& locations);

/// "a, b and 3 more".
std::string short_list(const std::vector<std::string>& names);

}  // namespace devbox::workspace
