#pragma once

#include <set>

#include "workspace/gate/git_patterns.hpp"
#include "workspace/gate/held.hpp"
#include "workspace/gate/stray_links.hpp"
#include "workspace/gate/summary.hpp"
#include "workspace/gate/survey.hpp"
#include "workspace/gate/verdict.hpp"

namespace devbox::workspace {

/// What the sandbox finds at one path.
struct Version {
  enum class Source {
    host,     ///< The host's entry itself, if there is one.
    copy,     ///< The bytes that the host's file had when it was judged.
    changed,  ///< Other bytes: held, committed, or git's files as they are shown.
    stand_in,
  };

  bool exists() const { return mode != 0; }
  /// With the content of a file or a link, read from the host if need be.
  Snapshot snapshot(const sys::Path& path) const;

  Source source = Source::host;
  mode_t mode = 0;
  std::shared_ptr<const std::string> text;  ///< Unless it is the host's entry.
  std::chrono::nanoseconds modified{};
  std::vector<std::string> keys;  ///< Those with stand-ins.
};

/// The gate for guarded and secret files: what the sandbox reads of one, and what becomes of its
/// change to one. Each change is put here whole, and only then judged. Paths are absolute, with no
/// link above their last name. For one thread.
class Gate {
 public:
  /// `plan` must outlive it. Content counts as a repository's own if it was there before `launch`.
  Gate(const Plan& plan, Services services, std::chrono::nanoseconds launch);

  const Plan& plan() const { return plan_; }
  Rules& rules() { return rules_; }
  Survey& survey() { return survey_; }
  Secrets& secrets() { return secrets_; }
  History& history() { return history_; }
  HeldChanges& held() { return held_; }
  Vetting& vetting() { return vetting_; }

  struct Observer {
    AroundWrite around_write = write_plainly;
    std::function<void(const sys::Path&)> on_held = [](const sys::Path&) {};
  };
  void observe(Observer observer);
  /// As `replace`, in the observer's sight.
  bool replace_on_host(const sys::Path& path, const Snapshot& found, const Snapshot& wanted) const;

  /// The place of `path`, with the class of the very file that the host has there.
  Place place_of(const sys::Path& path) const;

  /// What the sandbox sees of the host's version.
  Version present(const sys::Path& path, const Place& place);
  /// The held version, unless the host has changed the file since. Otherwise that.
  Version show(const sys::Path& path, const Place& place);
  /// The same as `show(...).exists()`, with less work.
  bool is_listed(const sys::Path& path, const Place& place);
  /// Whether the host has a secret here that no sandbox may replace.
  bool is_users_secret(const sys::Path& path, const Place& place);
  /// A link that this does not admit has to pass the gate, whatever its place says.
  StrayLinks stray_links() const { return {plan_, rules_, links_, clean_directories_}; }
  /// For a gate that changes nothing on the host: what it notes of links goes with it.
  void preview_only() { links_.previews = true; }
  /// Comes before the host's link at `path` is removed, moved or replaced.
  void note_leaving(const sys::Path& path, StrayLinks& links);
  void note_leaving(const sys::Path& path);
  /// For a stand-in.
  void note_read(const sys::Path& path, const Version& version);

  /// Throws `std::system_error` if the sandbox may not begin to change the file.
  void check_writable(const sys::Path& path, const Place& place);
  /// The state of the host that a change which begins now starts from.
  struct Base {
    std::string stamp;
    std::string text;
  };
  Base base_of(const sys::Path& path, const Place& place);
  /// Makes `wanted` the sandbox's version, in memory. If it does not exist, that is a removal.
  /// `writer` is the host's number of the process.
  void put(const sys::Path& path, Snapshot wanted, Base base, pid_t writer = 0);
  /// Makes that version outlast the run. Throws if the disk does not take it.
  void save(const sys::Path& path);
  /// Gives the host what is harmless of that version, and saves it if anything is left.
  void settle(const sys::Path& path);
  /// `put` and `settle` in one.
  void change(const sys::Path& path, const Place& place, Snapshot wanted);
  /// What is to be put at `to` when the file `from` is renamed onto it.
  Snapshot moved_version(const sys::Path& from, Snapshot file, const sys::Path& to);

  /// Takes a directory that the host has and the sandbox does not see as made anew.
  void revive_directory(const sys::Path& path, const Place& place);
  /// For a directory that is about to be made. What is held below it belongs to one that the host
  /// has removed, and is in conflict from now on.
  void abandon_below(const sys::Path& directory);
  /// git has written an index, so it may no longer track a file whose removal is held.
  void settle_removals();
  /// Settles what is left. The gate can be used further.
  Summary finish();

 private:
  bool is_current(const Change& change, const Snapshot& host);
  bool is_emptied(const sys::Path& directory);
  bool is_transient(const Place& place) const;
  void settle(const sys::Path& path, bool repository_goes);
  /// True if nothing is left of the change.
  bool pass(Change change, const Place& place, bool repository_goes);
  bool pass_directory_removal(const sys::Path& path, const Place& place, bool repository_goes);
  void note_passed(const sys::Path& path, const Snapshot& before, const Snapshot& after,
                   std::string note);
  bool publish(const sys::Path& path, const Place& place, const Snapshot& host,
               const Snapshot& wanted);

  const Plan& plan_;
  Services services_;
  Rules rules_;
  History history_;
  Secrets secrets_;
  Survey survey_;
  mutable StrayLinks::Memory links_{.pins = survey_.pins()};
  Vetting vetting_;
  GitPatterns patterns_;
  HeldChanges held_;
  mutable std::set<sys::Path> clean_directories_;  ///< For `StrayLinks`.
  std::set<sys::Path> revived_;
  std::set<sys::Path> removals_;  ///< Held in this run.
  std::set<sys::Path> unsaved_;
  std::set<sys::Path> saved_;  ///< And not settled since.
  Observer observer_;
  std::map<sys::Path, pid_t> writers_;
  std::map<sys::Path, std::string> originals_;  ///< A digest for each file in `Summary::passed`.
  Summary summary_;
};

}  // namespace devbox::workspace
