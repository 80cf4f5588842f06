#pragma once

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
  /// Paths of the system to show read-only, beyond those that every sandbox has.
  std::vector<std::string> system_paths;
  /// Those of the caches below the home that the tool fills.
  std::vector<std::string> downloads;
};

}  // namespace devbox::config
