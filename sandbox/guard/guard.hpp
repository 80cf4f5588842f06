#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <span>

#include "sandbox/guard/keeper.hpp"
#include "sandbox/guard/masks.hpp"
#include "sandbox/guard/sockets.hpp"
#include "sandbox/guard/tree.hpp"
#include "sandbox/guard/tripwire.hpp"
#include "sandbox/guard/watcher.hpp"

namespace devbox::sandbox {

/// All guards of one run, in the order in which they act. It needs a process of its own.
class Guard {
 public:
  /// Scans the trees, which can go on while the sandbox is built.
  explicit Guard(const FilePlan& plan);

  /// Mounts the guards in the sandbox of the process `inside`.
  void install(pid_t inside);
  std::vector<sys::Path> secrets() const { return masks_.secrets(); }
  /// The seccomp program whose listener `watch` takes. Empty if none is needed.
  const std::string& filter() const { return filter_; }

  /// Follows changes until one of `ends` is readable. `listener` is negative if there is none.
  void watch(int listener, std::span<const int> ends);
  /// Once the sandbox is gone.
  void finish();

  /// Instead, if no sandbox was started.
  void abandon() { keeper_.finish(); }

  Report& report() { return site_.report; }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_notable(const Tree::Entry& entry) const;
  /// Adds `path` to the landmarks if it is a new one, and says so.
  bool note(const sys::Path& path);
  Tree::Findings scan(Tree& tree, const std::vector<sys::Path>& roots);
  void take_stock();
  void interpose();
  void pin_parents();
  bool deserves_watch(const sys::Path& directory) const;
  void explore(Tree& tree, const std::vector<sys::Path>& roots);
  void catch_up();
  void make_up_for_watches();
  void review();
  void on_change(const sys::Path& path, std::uint32_t events);
  /// On the tripwire's thread, while the call is held.
  bool on_write(std::string_view name);
  /// Returns the error with which the call is to fail, if any.
  int on_trip(const Trip& trip);
  void yield(const sys::Path& path);
  void schedule();
  std::map<sys::Path, std::chrono::nanoseconds> memories() const;
  void report_memories();
  void report_surroundings();

  Site site_;
  Masks masks_;
  Keeper keeper_;
  Sockets sockets_;
  Tree tree_;
  std::string edition_;
  std::string filter_;
  std::vector<sys::Path> roots_;
  Tree::Findings found_;
  std::set<sys::Path> landmarks_;
  std::map<sys::Path, std::chrono::nanoseconds> memories_;
  std::optional<Watcher> watcher_;
  std::optional<Clock::time_point> due_;  ///< Of the next review.
  pid_t inside_ = 0;
  bool nested_ = false;
  bool behind_ = true;  ///< Changes may have gone unnoticed.
};

}  // namespace devbox::sandbox
