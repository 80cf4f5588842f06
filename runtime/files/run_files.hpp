#pragma once

#include <future>

#include "runtime/files/agent_memory.hpp"
#include "runtime/files/direct_run.hpp"
#include "runtime/files/forked_run.hpp"
#include "runtime/files/view_process.hpp"
#include "sandbox/files/home.hpp"
#include "sandbox/helper.hpp"

namespace devbox::runtime {

/// The host's side of a file plan, for the length of one run: the view or the direct binds, the
/// private home, and the fork. Its steps come in the order of their declarations. No line that it
/// returns is made printable yet.
class RunFiles {
 public:
  /// Points the plan's binds at the view. It forks, so it comes before any thread. `files`, `fork`
  /// and `helper` must outlive it. `on_loss` is called, on any thread, if the view is lost.
  /// `scrub` is the first thing that the view's process does.
  RunFiles(sandbox::FilePlan& files, const std::string& run, const ForkRequest& fork,
           sandbox::Helper& helper, const std::function<void()>& scrub,
           std::function<void()> on_loss);

  /// Once the plan has all of the home's entries. It forks too.
  void prepare_home();
  /// The host's paths that the sandbox writes without the view.
  std::vector<sys::Path> bound_paths() const;
  /// Starts threads.
  void start();
  /// Runs a step that needs the view. If that has failed, its cause is the one that is thrown.
  void explain_failure_of(const std::function<void()>& step);
  /// `root` leads to the sandbox's root, in which no command has run yet.
  void enter(const sys::Path& root);
  /// What to tell the user first.
  const std::vector<std::string>& notices() const { return notices_; }
  /// `record` gets what the sandbox does to files, in batches, on one other thread, until
  /// `end_view` returns. Call it before the command starts. Without the view there is nothing to
  /// get.
  void follow(ViewProcess::Record record);
  void feed_leak_guard(LeakGuardFeed::Watch watch, LeakGuardFeed::Notify notify);

  // Any thread may call these two.
  /// Returns once the sandbox sees all that the host has done so far.
  void catch_up();
  /// Hands over the content of the project's tracked files, as far as the repository held it before
  /// the launch. Takes as long as reading the project.
  void visit_tracked_files(const std::function<void(std::string_view)>& visit) const;

  struct Outcome {
    std::vector<std::string> lines;
    std::vector<std::string> hints;
    std::vector<sys::Path> held;
    std::string loss;  ///< Why the run counts as failed, if so.
  };
  /// Once the last process of the sandbox is gone. A failure is for `finish` to tell.
  void end_view();
  /// After that, once no other thread runs.
  Outcome finish();
  /// Instead, or as well: no callback is made after it.
  void stop();

 private:
  void bind_view();
  std::vector<std::string> names_beside_project() const;

  sandbox::FilePlan& files_;
  const std::chrono::nanoseconds started_;
  sys::Descriptor mount_namespace_;
  std::vector<std::string> notices_;
  LeakGuardFeed feed_;
  std::optional<ForkedRun> fork_;
  std::optional<AgentMemory> memory_;
  std::optional<sandbox::PrivateHome> home_;
  std::optional<DirectRun> direct_;
  std::optional<ViewProcess> view_;
  std::future<workspace::Summary> view_summary_;
  sys::Descriptor above_project_;  ///< Inside, if what is written there is gone at exit.
};

}  // namespace devbox::runtime
