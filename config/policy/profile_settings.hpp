#pragma once

#include <map>
#include <string>
#include <vector>

namespace devbox::config {

/// What only a built-in profile can say. With several profiles, their lists add up.
struct ProfileSettings {
  /// Names the private home: the first of `active`, or "default".
  std::string name = "default";
  /// The command's own profile, then those of the policy's `profiles` list.
  std::vector<std::string> active;
  /// Set by agents' profiles. A program inside the project never selects such a profile.
  bool credentials = false;
  /// Paths relative to the home that the private home shows read-only, where the host has them.
  std::vector<std::string> share;
  /// For a JSON or TOML file relative to the home, the settings that the private home's copy starts
  /// with, with spaces between them.
  std::map<std::string, std::string> preferences;
};

}  // namespace devbox::config
