#pragma once

#include <functional>
#include <optional>
#include <string>

#include "workspace/git/query.hpp"
#include "workspace/plan.hpp"
#include "workspace/rules/stand_in.hpp"

namespace devbox::workspace {

/// What the gate cannot do itself, least of all in the view's confined process.
struct Services {
  MakeStandIn stand_in;
  std::function<std::optional<git::Tracked>(const sys::Path& work_tree)> tracked_files;
  std::function<std::optional<std::string>(const sys::Path& work_tree, const std::string& id)> blob;
  /// Gets each version of each masked file, for the leak guard.
  std::function<void(const sys::Path&, const std::string& content)> on_secret =
      [](const sys::Path&, const std::string&) {};
};

/// For a process that may run git, from outside `writable`. They answer only for repositories that
/// `plan` shows, and it must outlive them.
Services local_services(const Plan& plan, std::vector<sys::Path> writable, MakeStandIn stand_in);

/// The repository of `work_tree`, if all of it lies within the plan's grants.
std::optional<git::Repository> granted_repository(const Plan& plan, const sys::Path& work_tree);

}  // namespace devbox::workspace
