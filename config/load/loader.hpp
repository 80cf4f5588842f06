#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"
#include "config/schema/entry.hpp"
#include "config/schema/flags.hpp"
#include "config/schema/untrusted.hpp"

namespace devbox::config {

/// What settings are wanted for.
struct Request {
  Overrides overrides;
  /// Its name selects the profile and the `tools` entry; its arguments, the profile's subcommand.
  std::vector<std::string> command;
  /// Adds the profiles of the policy's `profiles` list, as `shell` and `auto` do.
  bool listed_profiles = false;
  /// A file to read in place of the project's own `.devbox.json`, as if trusted.
  std::optional<sys::Path> draft;
  /// For a shim: the names of the variables that its caller set for this very command.
  std::optional<std::vector<std::string>> given_variables;
};

/// Reads and merges every layer. Throws `Untrusted`, or `sys::Error` with file, line and column.
/// It never prompts, so a live run can call it again to reload. With `entries`, it also lists
/// each value in force with its source.
Settings load_settings(const Locations& locations, const Request& request,
                       std::vector<Entry>* entries = nullptr);

/// What the profile that `request` selects asks for by itself. Reads no configuration.
struct ProfileNeeds {
  std::string name;  ///< Empty if it selects none.
  Mode mode = Mode::deny;
  std::vector<std::string> allow;  ///< As written.
  bool credentials = false;
};
ProfileNeeds profile_needs(const Locations& locations, const Request& request);

}  // namespace devbox::config
