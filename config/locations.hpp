#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sys/file.hpp"

namespace devbox::config {

inline constexpr std::string_view project_file_name = ".devbox.json";

/// Where things are for one user in one directory. All paths are absolute; nothing is created.
struct Locations {
  /// From the current directory, `HOME` and the XDG variables.
  static Locations discover();
  /// For `directory`, with the XDG defaults below `home`.
  static Locations at(const sys::Path& home, const sys::Path& directory);

  sys::Path project_file() const { return project / project_file_name; }

  sys::Path home;       ///< As `HOME` spells it.
  sys::Path real_home;  ///< With links resolved, like `directory` and `project`.
  sys::Path directory;
  /// The git work tree around `directory`, unless that contains the home; else `directory`.
  sys::Path project;

  sys::Path user_config;  ///< config.json, in a directory that is devbox's own.
  sys::Path organisation_policy = "/etc/devbox/policy.json";
  sys::Path state;
  /// Below `state`: this project's homes, logs, forks and quarantine. A new clone at the same path
  /// gets another.
  sys::Path project_state;
};

/// The `project_state` of whatever is at `project` now.
sys::Path find_project_state(const sys::Path& state, const sys::Path& project);

/// The directories that have been a sandbox's project.
std::vector<sys::Path> known_projects(const Locations& locations);

/// Creates `project_state` if need be, with a file `project` that holds the project's path.
void make_project_state(const Locations& locations);

/// Tells this directory, and the repository in it, from others that had or will have its path.
struct DirectoryIdentity {
  static DirectoryIdentity of(const sys::Path& directory);

  std::string directory;
  std::string repository;  ///< Empty without a `.git`.
};

/// `path` with `~` expanded and made absolute against `base`, with no link resolved.
sys::Path expand_path(std::string_view path, const sys::Path& home, const sys::Path& base);

/// `path` for people: below the home it starts with `~`.
std::string display_path(const sys::Path& path, const Locations& locations);

/// A name such as "20270102-063852-3fa9c1", in UTC. Later runs sort after earlier ones.
std::string new_run_id();

}  // namespace devbox::config
