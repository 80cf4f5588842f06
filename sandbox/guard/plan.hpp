#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "sandbox/git/config.hpp"

namespace devbox::sandbox {

/// Settings that keep masked files out of git. The private `~/.gitconfig` includes them.
inline constexpr const char* guard_git_settings = "/run/devbox/guard/gitconfig";

/// What to guard in the host directories that the sandbox sees at their own paths.
struct GuardPlan {
  config::Locations locations;
  std::vector<sys::Path> masked;    ///< Trees whose secrets are masked.
  std::vector<sys::Path> writable;  ///< Those of them in which nothing may be planted.
  /// Those that the sandbox sees through a fork, which keeps their git settings itself.
  std::vector<sys::Path> forked;
  /// The upper directory of each of those, which holds what the fork has changed.
  std::vector<sys::Path> fork_changes;
  std::vector<std::string> hide;
  std::vector<std::string> reveal;
  bool race_free = false;
  /// The directory above the project is one of the sandbox's own, which has to stay writable.
  bool open_surroundings = false;
  /// Claude Code gets a `settings.local.json` of its own.
  bool private_claude_settings = false;

  git::Config user_git;  ///< The user's git settings, from all files and under any condition.
  /// Those of these files that lie in a writable tree, or are reached through one.
  std::vector<sys::Path> user_git_files;
  std::string user_ignore;
  std::string user_attributes;
};

}  // namespace devbox::sandbox
