#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"

namespace devbox::workspace {

/// A host directory that the sandbox sees. Of nested ones, the innermost counts.
struct Grant {
  sys::Path path;
  bool writable = false;
  /// Programs on the host read an agent's work here, so it takes plain files and directories only.
  bool records = false;
};

/// Which of the user's files one run sees, and on what terms.
struct Plan {
  /// The grants that lie in no other.
  std::vector<sys::Path> roots() const;
  /// The innermost grant around `path`, or null.
  const Grant* grant_of(const sys::Path& path) const;
  bool is_writable(const sys::Path& path) const;

  config::Locations locations;
  sys::Path state;      ///< The project's state directory, without links.
  std::string profile;  ///< Whose held changes it sees.
  std::string run;
  std::string program;  ///< The name of the run's command.
  config::UndoSettings undo;
  bool direct = false;  ///< The grants are bound, and there is no view.
  /// Containers run as further users, who act in the view as the user does.
  bool other_users = false;
  bool for_vm = false;  ///< The view's one client is a file server, which passes it on.

  std::vector<Grant> grants;
  std::vector<sys::Path> stores;    ///< Of credentials. They stay empty within a grant.
  std::vector<sys::Path> overlaid;  ///< A fork's overlay lies on the view of each.
  std::vector<std::string> hide;
  std::vector<std::string> reveal;

  /// Every `core.hooksPath` of the user's own git settings, which hold in all repositories.
  std::vector<std::string> user_hook_paths;
  /// Those files of these settings that lie in a writable grant, or are reached through one.
  std::vector<sys::Path> user_git_files;
  /// The remotes that they define.
  std::vector<std::string> user_remotes;
};

}  // namespace devbox::workspace
