#pragma once

#include <unistd.h>

#include <chrono>
#include <map>
#include <set>

#include "sandbox/guard/site.hpp"
#include "sandbox/guard/snapshot.hpp"

namespace devbox::sandbox {

/// Files that git tracks and the host does not get. git would take one for deleted or changed back,
/// and commit that, so the index marks each as `skip-worktree` until something else stands there.
class Withheld {
 public:
  explicit Withheld(Site& site) : site_(site) {}

  static bool is_stub(const sys::Path& path, const Snapshot& file);
  /// Whether git may have brought `path` into the project or a submodule, or be about to add it.
  bool concerns_git(const sys::Path& path);

  /// What was at `path` has gone to quarantine.
  void add(const sys::Path& path);
  /// The same where `found` is still there. The sandbox goes on seeing it without a moment's gap.
  /// The host gets the file `earlier`, or else a harmless stub.
  void split(const sys::Path& path, const Snapshot& found, const Snapshot& earlier);
  /// git is replacing `path`, which may then need no mark.
  void reconsider(const sys::Path& path);
  /// Whether a change at `path` gives `settle` work to do.
  bool awaits(const sys::Path& path) const;
  /// Brings the marks up to date, and removes the stubs. False if it has to wait for a git.
  bool settle();
  /// Once no sandbox is left. Marks all, and takes the mark off those that have been restored.
  void finish();

  /// What the command that restores `path` has to end with. After `finish`.
  std::string unmarking(const sys::Path& path) const;
  const std::set<sys::Path>& marked() const { return marked_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_patient() const;
  /// Whether a git is at work that a change to the index could upset.
  bool is_busy() const;
  /// Those of `paths` for which git has other content, and whose own is no work of the user's.
  std::set<sys::Path> out_of_step(const std::set<sys::Path>& paths);
  /// Returns those for which it worked.
  std::set<sys::Path> mark(const std::set<sys::Path>& paths, bool skipped);

  Site& site_;
  /// As the sandbox knows them, and this process does until it joins the sandbox's namespace.
  uid_t user_ = ::getuid();
  gid_t group_ = ::getgid();
  std::set<sys::Path> all_;
  std::set<sys::Path> pending_;
  std::set<sys::Path> marked_;
  std::map<sys::Path, sys::Path> shown_;  ///< What the sandbox sees in place of an earlier file.
  Clock::time_point last_added_;
};

}  // namespace devbox::sandbox
