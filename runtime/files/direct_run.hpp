#pragma once

#include "runtime/files/leak_guard_feed.hpp"
#include "sandbox/files/plan.hpp"
#include "workspace/direct/ledger.hpp"
#include "workspace/gate/summary.hpp"

/// devbox's side of `--direct`. The work is done in children that no mode keeps from the user's
/// files, so no other thread may run.
namespace devbox::runtime {

class DirectRun {
 public:
  /// Puts the masks and read-only mounts into `mount_namespace`. `files` must outlive it.
  DirectRun(const sandbox::FilePlan& files, int mount_namespace, LeakGuardFeed& feed);

  /// The files that have stand-ins.
  const workspace::Summary& masks() const { return masks_; }
  /// Once the sandbox is empty. If it throws, the next launch tries again.
  workspace::Summary finish();

 private:
  const sandbox::FilePlan& files_;
  workspace::direct::LedgerFile ledger_;
  workspace::Summary masks_;
};

/// Does the sweep of each earlier run of the project that was killed before its own. Returns what
/// to tell the user.
std::vector<std::string> finish_killed_runs(const sandbox::FilePlan& files);

}  // namespace devbox::runtime
