#pragma once

#include <array>
#include <string>

#include "runtime/files/forked_run.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/result.hpp"
#include "sandbox/session/session.hpp"

namespace devbox::runtime {

/// devbox's own failure, as opposed to any status of the command.
inline constexpr int launch_failure = 125;

/// The command took longer than `LaunchOptions::timeout`.
inline constexpr int timed_out = 124;
/// It succeeded, but was denied something under `LaunchOptions::fail_on_deny`.
inline constexpr int was_denied = 123;

struct LaunchOptions {
  bool quiet = false;  ///< Leaves out hints and summaries, but not what the sandbox was kept from.
  std::array<int, 3> streams{0, 1, 2};
  ForkRequest fork;
  std::chrono::seconds timeout{};  ///< Zero is none.
  bool fail_on_deny = false;
  std::optional<ResultFile> result;
};

/// Runs the plan's command in a new sandbox, and returns its exit status. Throws if any step
/// fails, and then the command has not run. It forks, so the caller must have no thread.
int launch(const RunPlan& plan, const LaunchOptions& options);

/// Opens /dev/null on a closed standard stream, which one of devbox's own files would otherwise
/// take and carry inside.
void fill_standard_streams();

/// Tells the user why a command failed on devbox's part, if so, and returns the status to exit
/// with.
int report_exit(const sandbox::CommandResult& result);

}  // namespace devbox::runtime
