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
  /// Whether the tripwire should report git's removals.
  bool wants_removals() const { return masks_.may_yield() || keeper_.may_yield(); }

  /// Follows changes until one of `ends` is readable. `tripwire` is negative if there is none.
  void watch(int tripwire, std::span<const int> ends);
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
  void on_trip(const Trip& trip);
  void schedule();
  std::map<sys::Path, std::chrono::nanoseconds> memories() const;
  void report_memories();

  Site site_;
  Masks masks_;
  Keeper keeper_;
  Sockets sockets_;
  Tree tree_;
  std::string edition_;
  std::vector<sys::Path> roots_;
  Tree::Findings found_;
  std::set<sys::Path> landmarks_;
  std::map<sys::Path, std::chrono::nanoseconds> memories_;
  std::optional<Watcher> watcher_;
  std::optional<Clock::time_point> due_;  ///< Of the next review.
  bool nested_ = false;
  bool behind_ = true;  ///< Changes may have gone unnoticed.
};

}  // namespace devbox::sandbox
