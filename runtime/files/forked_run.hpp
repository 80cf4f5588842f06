#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "sandbox/files/plan.hpp"
#include "workspace/fork/store.hpp"

namespace devbox::runtime {

/// What the flags ask for.
struct ForkRequest {
  bool wanted() const { return name || cleanup || project; }

  std::optional<std::string> name;  ///< Empty for a new fork, whatever its name.
  bool cleanup = false;
  bool project = false;
};

/// A fork for the length of one run. Notices are not yet made printable.
class ForkedRun {
 public:
  /// Claims the fork. `request` and `locations` must outlive it.
  ForkedRun(const ForkRequest& request, const config::Locations& locations);
  ForkedRun(const ForkedRun&) = delete;
  ForkedRun& operator=(const ForkedRun&) = delete;
  /// Drops a new fork that no command has run in.
  ~ForkedRun();

  /// A fork that holds the project goes on holding it, with or without the flag.
  bool holds_project() const { return request_.project || fork_.holds_project(); }

  /// Chooses what of `plan` goes into the fork. The view of that is read-only, and lies below the
  /// fork's overlay: nothing reaches the host before `devbox fork apply`.
  void adapt(sandbox::FilePlan& plan);
  bool covers(const sys::Path& path) const;
  const std::vector<workspace::fork::Layer>& layers() const { return layers_; }

  /// Lays the overlays over the sources of the plan's binds, in the mount namespace that the back
  /// end is to start in. `view_of` says where that has the view of a directory. Comes after the
  /// private home is made. It forks.
  void mount(const sandbox::FilePlan& plan, const sys::Descriptor& mount_namespace,
             const std::function<sys::Path(const sys::Path&)>& view_of);

  /// Call it once the last process of the sandbox is gone. Returns what to tell the user, if
  /// anything. The command has run by then, so a failure is told and not thrown.
  std::string finish();

 private:
  void add_layers(const sandbox::FilePlan& plan);
  std::string conclude();

  const ForkRequest& request_;
  const config::Locations& locations_;
  bool is_new_;
  workspace::fork::Fork fork_;
  std::vector<workspace::fork::Layer> layers_;  ///< Those of this run.
  sys::Descriptor user_namespace_;
};

}  // namespace devbox::runtime
