#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "sandbox/files/plan.hpp"

namespace devbox::sandbox {

/// The host's side of a file plan, for the length of one run. Notices are not yet made printable.
class Workspace {
 public:
  /// Creates the host directories that the plan binds. May fork, so it comes before any thread.
  /// `plan` must outlive it.
  explicit Workspace(const FilePlan& plan);
  ~Workspace();

  /// Puts the guards into the mount namespace of `inside`, a process of the sandbox as the host
  /// numbers it. Call it once the plan's mounts stand, and start the command only if it returns.
  /// Returns what to tell the user first.
  std::vector<std::string> guard(pid_t inside);

  /// Call it once the last process of the sandbox is gone. Returns what to tell the user.
  std::vector<std::string> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::sandbox
