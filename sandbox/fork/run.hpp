#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "sandbox/files/plan.hpp"
#include "sandbox/fork/store.hpp"

namespace devbox::sandbox::fork {

/// What the flags ask for.
struct Request {
  bool wanted() const { return name || cleanup || project; }

  std::optional<std::string> name;  ///< Empty for a new fork, whatever its name.
  bool cleanup = false;
  bool project = false;
};

/// A fork for the length of one run. Notices are not yet made printable.
class ForkedRun {
 public:
  /// Claims the fork. `request` and `locations` must outlive it.
  ForkedRun(const Request& request, const config::Locations& locations);
  ForkedRun(const ForkedRun&) = delete;
  ForkedRun& operator=(const ForkedRun&) = delete;
  /// Drops a new fork that no command has run in.
  ~ForkedRun();

  /// A fork that holds the project goes on holding it, with or without the flag.
  bool holds_project() const { return request_.project || fork_.holds_project(); }

  /// Chooses what of `plan` goes into the fork. There the guards only mask: nothing that is planted
  /// reaches the host before `screen` has judged it.
  void adapt(FilePlan& plan);

  /// Lays the overlays over the sources of the plan's binds, in the mount namespace that bwrap is
  /// to start in. Comes after the `Workspace` is made. It forks.
  void mount(const FilePlan& plan, const sys::Descriptor& mount_namespace);

  /// Call it once the last process of the sandbox is gone. Returns what to tell the user, if
  /// anything. The command has run by then, so a failure is told and not thrown.
  std::string finish();

 private:
  void add_layers(const FilePlan& plan);
  std::string conclude();

  const Request& request_;
  const config::Locations& locations_;
  bool is_new_;
  Fork fork_;
  std::vector<Layer> layers_;  ///< Those of this run.
  sys::Descriptor user_namespace_;
};

}  // namespace devbox::sandbox::fork
