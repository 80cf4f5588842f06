#pragma once

#include <map>
#include <optional>
#include <set>

#include "config/trust/restrictions.hpp"
#include "sandbox/guard/git_view.hpp"
#include "sandbox/guard/judge.hpp"
#include "sandbox/guard/ledger.hpp"
#include "sandbox/guard/local_settings.hpp"
#include "sandbox/guard/quarantine.hpp"
#include "sandbox/guard/withheld.hpp"

namespace devbox::sandbox {

/// What the policy at `path` has lost, once the owner of `ledgers` changes it no more.
config::Loss review_policy(const config::Locations& locations, const Ledgers& ledgers,
                           const sys::Path& path);

/// Sees to it that nothing the sandbox writes runs on the host later. Files that exist at launch
/// are mounted over, so a change to one is the host's. So is any change in a lull. All others are
/// judged by their content.
class Keeper {
 public:
  explicit Keeper(Site& site);

  /// Accepts what `landmarks` lead to, except for what another run's sandbox has planted.
  /// True if it has finished a run that was cut short, which may have put files back.
  bool take_stock(const std::set<sys::Path>& landmarks);
  /// The files and directories that `apply` mounts over.
  std::vector<sys::Path> mount_points() const;
  /// Those of them in a work tree that git does not track, and the placeholder for one.
  std::vector<sys::Path> untracked() const;
  void apply();

  /// Undoes what was planted since. `last` once the sandbox is gone.
  void review(const std::set<sys::Path>& landmarks, bool last);
  /// Whether the last review has left work for another.
  bool is_unsettled() const { return unsettled_; }
  /// Quarantines those of `directories` that lie so deep that no review could look into them.
  void remove_unreachable(const std::vector<std::string>& directories);
  /// After the last review.
  void finish();

  bool concerns(const sys::Path& path) const;
  /// Where to watch for writes: directories, and files that the sandbox may know by other names.
  std::set<sys::Path> places_to_watch() const;

  enum class Change { created, renamed_onto, written, closed };
  /// Puts back a mount that the host has knocked off, and notes signs that the sandbox was quicker.
  void notice(const sys::Path& path, Change change);
  /// git is about to replace `path`. Lets it if it is tracked, and judges what comes.
  void yield(const sys::Path& path);
  /// A lull has begun. Notes the files that it finds as accepted, and without a writer.
  void check_at_lull();
  /// From now on a mount does not prove that a change is the host's.
  void distrust_mounts();

 private:
  enum class Pass { live, last, recovery };

  bool adopt(Ledgers::Other& other, const std::set<sys::Path>& landmarks);
  void run_pass(const std::set<sys::Path>& landmarks, Pass pass);
  void enrol(const Sighting& sighting);
  void inspect(const Sighting& sighting, Pass pass);
  bool is_hosts_change(const sys::Path& path, const Kept& kept, const Snapshot& found,
                       Pass pass) const;
  /// Whether `found` came about while the sandbox wrote nothing, and so is the user's work.
  bool came_in_lull(const sys::Path& path, const Kept& kept, const Snapshot& found) const;
  bool can_another_run_write(const sys::Path& path, const Snapshot& found) const;
  /// Asks for another review if not. To be called after a look at the other runs: one that has
  /// just ended has left no ledger, but has undone what it planted.
  bool still_stands(const sys::Path& path, const Snapshot& found);
  void accept(const sys::Path& path, Kept& kept, const Snapshot& found);
  /// Mounts a loose file again that had a mount at launch, so that the host's next edit stands.
  void tighten(const sys::Path& path, Kept& kept);
  void accept_policy(const sys::Path& path, Kept& kept, const Snapshot& found);
  /// Puts on record what the policies restrict that the sandbox can change from now on.
  void record_policies();
  /// Drops the record of a policy that `devbox deny` has made, once a mount keeps the file whole.
  void release_new_policies();
  void report_policies();
  void reject(const sys::Path& path, Kept& kept, const Snapshot& found, const Snapshot& instead);
  /// Quarantines a file, while a git that may need it goes on seeing it. False if that is
  /// needless or impossible.
  bool withhold(const sys::Path& path, Kept& kept, const Snapshot& found, const Snapshot& instead);
  void settle_absence(const sys::Path& path, Kept& kept);
  void cover(const sys::Path& path, const Kept& kept);
  void choose_sealed();
  void shield_new_work_trees();
  bool is_sealed(const sys::Path& path) const;

  Site& site_;
  Ledgers ledgers_;
  Ledger ledger_;
  std::optional<Judge> judge_;
  Survey survey_;
  Quarantine quarantine_;
  Withheld withheld_;
  PrivateConfigs configs_;
  LocalSettings local_settings_;
  std::map<sys::Path, std::string> sealed_;  ///< Read-only directories, with their identity.
  std::set<sys::Path> covered_;              ///< The programs that `apply` mounted over.
  /// Since the last review: how many more writes a save by the host can account for.
  std::map<sys::Path, int> replaced_;
  /// The contents of policies that are on record, or that the sandbox has brought.
  std::map<sys::Path, std::set<std::string>> policies_;
  std::set<sys::Path> new_policies_;
  std::optional<Lull::Time> checked_lull_;
  std::map<sys::Path, std::string> checked_;  ///< The identities that files had in that lull.
  bool mounted_ = false;
  bool unsettled_ = false;
};

}  // namespace devbox::sandbox
