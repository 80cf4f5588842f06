#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "sandbox/files/home.hpp"
#include "sandbox/files/plan.hpp"
#include "sandbox/guard/warden.hpp"

namespace devbox::sandbox {

/// The host's side of a file plan, for the length of one run. Notices are not yet made printable.
class Workspace {
 public:
  /// Creates the host directories that the plan binds. Forks, so it comes before any thread.
  /// `plan` must outlive it.
  explicit Workspace(const FilePlan& plan);

  /// Puts the guards into the mount namespace of `inside`, a process of the sandbox as the host
  /// numbers it. Call it once the plan's mounts stand, and start the command only if it returns.
  /// Returns what to tell the user first.
  std::vector<std::string> guard(pid_t inside, const Warden::Listen& listen);

  /// After `guard`: the masked files whose content the sandbox must not know.
  const std::vector<sys::Path>& secrets() const { return warden_.secrets(); }
  /// Hands over the content of the project's tracked files, as far as the repository held it before
  /// the launch. Takes as long as reading the project. Any thread may call it.
  void visit_tracked_files(const std::function<void(std::string_view)>& visit) const;

  /// Call it once the last process of the sandbox is gone. Returns what to tell the user.
  std::vector<std::string> finish();

 private:
  const FilePlan& plan_;
  std::chrono::nanoseconds started_;
  PrivateHome home_;
  Warden warden_;
};

}  // namespace devbox::sandbox
