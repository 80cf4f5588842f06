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
  /// Puts the masks and read-only mounts into `mount_namespace`. It and `files` must outlive this.
  DirectRun(const sandbox::FilePlan& files, int mount_namespace, LeakGuardFeed& feed);
  DirectRun(const DirectRun&) = delete;
  DirectRun& operator=(const DirectRun&) = delete;
  ~DirectRun();

  /// Before any command runs.
  void begin() { begun_ = true; }
  /// The files that have stand-ins.
  const workspace::Summary& masks() const { return masks_; }
  /// Once the sandbox is empty. If it throws, the next launch tries again.
  workspace::Summary finish();

 private:
  const sandbox::FilePlan& files_;
  int mount_namespace_;
  workspace::direct::LedgerFile ledger_;
  workspace::Summary masks_;
  bool begun_ = false;
};

/// Does the sweep of each earlier run of the project that was killed before its own. Returns what
/// to tell the user.
std::vector<std::string> finish_killed_runs(const sandbox::FilePlan& files, int mount_namespace);

}  // namespace devbox::runtime
