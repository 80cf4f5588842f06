// What the keeper does while the command runs, and after it.

#include <fmt/core.h>

#include <climits>

#include "config/trust/saved_rules.hpp"
#include "sandbox/guard/keeper.hpp"
#include "sandbox/guard/names.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"

namespace devbox::sandbox {

using sys::Path;

/// How long a file that git has made may stand, so that its command can end.
constexpr std::chrono::milliseconds time_for_git(200);

bool Keeper::is_hosts_change(const Path& path, const Kept& kept, const Snapshot& found,
                             Pass pass) const {
  if (is_sealed(path) && !found.has_other_names) return true;
  if (kept.loose) return false;
  if (found.identity == kept.accepted.identity) return true;
  // The host's git writes a config beside the old one first, where the sandbox can reach it.
  return !ledger_.nested && (kept.role != Role::git_config || pass == Pass::recovery);
}

void Keeper::check_at_lull() {
  checked_lull_ = site_.lull.start();
  checked_.clear();
  for (const auto& [path, kept] : ledger_.files) {
    const bool mount_vouches = !kept.loose && !ledger_.nested && kept.role != Role::git_config;
    if (mount_vouches || has_writers(path)) continue;
    const Snapshot found = Snapshot::of(path);
    if (found.reads_as(kept.accepted)) checked_[path] = found.identity;
  }
}

bool Keeper::came_in_lull(const Path& path, const Kept& kept, const Snapshot& found) const {
  const auto start = site_.lull.start();
  // Links and empty files can be made without any call that ends a lull.
  if (!start || !found.is_file() || !found.whole || found.content.empty()) return false;
  // The user's edit must not carry along something of the sandbox's that was never judged.
  const auto checked = checked_lull_ == start ? checked_.find(path) : checked_.end();
  const bool written_in_place = checked != checked_.end() && checked->second == found.identity;
  if (checked == checked_.end() && kept.accepted.exists()) return false;
  // In a namespace of its own, a sandbox can have an overlay copy a file here for a mere chmod.
  const bool born = !ledger_.nested && found.born > *start && found.born < time_now();
  return (written_in_place || born) && !found.has_other_names && Lull::can_vouch_for(path) &&
         !ledgers_.any_other(path, [](const Ledger&) { return true; });
}

bool Keeper::can_another_run_write(const Path& path, const Snapshot& found) const {
  return ledgers_.any_other(path, [&](const Ledger& other) {
    const auto theirs = other.files.find(path);
    return theirs == other.files.end() || theirs->second.loose ||
           (other.nested && theirs->second.accepted.identity != found.identity);
  });
}

bool Keeper::still_stands(const Path& path, const Snapshot& found) {
  if (Snapshot::of(path).reads_as(found)) return true;
  unsettled_ = true;
  return false;
}

void Keeper::accept(const Path& path, Kept& kept, const Snapshot& found) {
  const bool replaced = found.identity != kept.accepted.identity;
  // A rebase's own commands are those that it had at launch.
  if (kept.role != Role::todo || !kept.from_launch) kept.accepted = found;
  if (replaced && mounted_ && found.is_file() && found.whole) configs_.follow(path, found.content);
  if (!replaced || !found.exists() || !mounted_ || is_sealed(path)) return;
  if (kept.loose) return tighten(path, kept);
  if (!site_.mounter->is_covered(path)) cover(path, kept);
  // A namespace that the sandbox made earlier does not get the new mount.
  kept.loose = ledger_.nested || found.has_other_names || has_writers(path);
}

void Keeper::tighten(const Path& path, Kept& kept) {
  if (ledger_.nested || !covered_.contains(path) || !kept.accepted.is_file()) return;
  if (!site_.mounter->is_covered(path)) cover(path, kept);
  // In this order: once the mount stands and no writer is left, the content is final.
  const bool has_writer = has_writers(path);
  const Snapshot now = Snapshot::of(path);
  kept.loose = has_writer || now.has_other_names || now.identity != kept.accepted.identity ||
               !now.reads_as(kept.accepted) || !site_.mounter->is_covered(path);
  kept.from_launch = true;
}

void Keeper::accept_policy(const Path& path, Kept& kept, const Snapshot& found) {
  // One that `devbox deny` has just made gets a mount, or the sandbox could remove it.
  const bool is_new = mounted_ && !kept.from_launch;
  if (is_new) {
    kept.from_launch = true;
    kept.loose = false;
  }
  accept(path, kept, found);
  // The sandbox could write it a moment ago.
  if (!Snapshot::of(path).reads_as(found)) kept.loose = true;
  if (is_new) new_policies_.insert(path);
}

void Keeper::reject(const Path& path, Kept& kept, const Snapshot& found, const Snapshot& instead) {
  if (mounted_ && local_settings_.is(path) && !kept.accepted.exists() && found.is_file() &&
      found.whole) {
    local_settings_.adopt(found);
    kept.accepted = Snapshot::of(path);
    // The sandbox could write it a moment ago.
    if (kept.accepted.content != LocalSettings::placeholder) kept.accepted = {};
    return;
  }
  const bool was_covered = mounted_ && site_.mounter->is_covered(path);
  const char* detail = kept.accepted.exists() ? ", which was changed" : ", which is new";
  if (instead.exists() && !instead.reads_as(kept.accepted)) detail = " and left its harmless part";
  quarantine_.take(path, detail);
  if (instead.whole) restore(path, instead);
  withheld_.add(path);
  kept.accepted = instead;
  kept.accepted.identity = Snapshot::glance(path).identity;
  if (!mounted_ || !instead.exists()) return;
  site_.mounter->refresh_view();
  if (kept.tracked && kept.loose && found.is_file() && found.whole) {
    // git has checked this out. With the old content in its place, it would commit that again.
    site_.mounter->cover(path, found.content, found.mode);
  } else if (was_covered || !kept.loose) {
    cover(path, kept);
    replaced_.erase(path);
  }
}

bool Keeper::withhold(const Path& path, Kept& kept, const Snapshot& found,
                      const Snapshot& instead) try {
  // The overlay of `race_free` would not carry a mount along with a rename.
  const bool suits = found.is_link() ? !site_.plan.race_free
                                     : found.is_file() && found.whole && !found.has_other_names;
  const bool checked_out =
      kept.tracked && kept.loose && found.is_file() && instead.is_file() && instead.whole;
  if (!suits || (instead.exists() && !checked_out) || kept.role != Role::program ||
      local_settings_.is(path) || !withheld_.concerns_git(path)) {
    return false;
  }
  // A mount changes the stat data, which a git in mid-command takes for an edit.
  const auto age = time_now() - found.born;
  if (age >= age.zero() && age < time_for_git &&
      (has_writers(path) || site_.mounter->runs("git"))) {
    unsettled_ = true;
    return true;
  }
  if (has_writers(path)) return false;
  quarantine_.keep(path, found, instead.exists() ? ", which was changed" : ", which is new");
  withheld_.split(path, found, instead);
  if (instead.exists()) kept.accepted.identity = found.identity;
  kept.tracked = true;
  return true;
} catch (const sys::Error&) {
  return false;
}

void Keeper::settle_absence(const Path& path, Kept& kept) {
  const bool repository_gone =
      !kept.git_directory.empty() && !Snapshot::glance(kept.git_directory).exists();
  const bool matters = kept.role == Role::program || kept.role == Role::git_config;
  if (!kept.from_launch || !matters || repository_gone || !kept.accepted.whole ||
      kept.accepted.content == LocalSettings::placeholder) {
    return;
  }
  const std::string name = site_.report.name(path);
  if (kept.tracked && !site_.is_tracked(path)) {
    return site_.report.add("changed files", path, fmt::format("git removed {}", name));
  }
  if (Snapshot::glance(path).exists()) quarantine_.take(path, ", which took the place of a file");
  restore(path, kept.accepted);
  site_.report.add("changed files", path, fmt::format("put back {}, which was removed", name));
}

void Keeper::inspect(const Sighting& sighting, Pass pass) {
  const Path& path = sighting.path;
  const bool last = pass != Pass::live;
  if (sighting.role == Role::todo && !last) return;
  sys::Descriptor no_saves;
  if (is_policy(path)) no_saves = config::lock_edits(site_.plan.locations);
  Snapshot found = Snapshot::of(path);
  const bool plain_record = sighting.role == Role::stray && found.is_file();
  Kept& kept = ledger_.files.try_emplace(path, sighting.role, sighting.git_directory).first->second;
  const bool stub = !kept.accepted.exists() && kept.role == Role::program &&
                    !has_component(path, ".git") && Withheld::is_stub(path, found);
  if (stub && last) withheld_.add(path);
  if (S_ISDIR(found.mode) || plain_record || stub) found = {};

  // What a new repository's settings or a pointer lead to can change while they stay the same.
  const bool judged_again =
      !kept.from_launch && (kept.role == Role::git_config || kept.role == Role::pointer);
  if (found.reads_as(kept.accepted) && !(judged_again && found.exists())) {
    return accept(path, kept, found);
  }
  if (is_hosts_change(path, kept, found, pass)) {
    // These mounts do not hold back another run's sandbox, whose own guard then has the word.
    const bool doubtful = can_another_run_write(path, found);
    if ((doubtful && !is_sealed(path)) || !still_stands(path, found)) return;
    if (found.exists() && found.identity != kept.accepted.identity && !is_sealed(path) &&
        judge_->replacement(path, kept, found, last)) {
      site_.report.add("changed files", path,
                       fmt::format("{} was replaced from outside while the sandbox ran",
                                   site_.report.name(path)));
    }
    kept.loose = !found.exists() || (kept.loose && !is_sealed(path));
    kept.from_launch = found.exists();
    if (!doubtful) judge_->learn(kept.role, found);
    return accept(path, kept, found);
  }
  if (!found.exists()) {
    kept.loose = true;
    if (last) settle_absence(path, kept);
    return;
  }
  // Its writer has not got far yet.
  if (!last && found.is_file() && found.content.empty()) return;

  if (pass != Pass::recovery && !judge_->is_users_policy(path, kept, found) &&
      came_in_lull(path, kept, found)) {
    if (!still_stands(path, found)) return;
    // The user may remove a new program again. Anything else is the baseline from now on.
    kept.from_launch = kept.from_launch || kept.role != Role::program || is_policy(path);
    if (found.born > checked_lull_) checked_[path] = found.identity;
    judge_->learn(kept.role, found);
    return accept(path, kept, found);
  }
  if (const auto instead = judge_->replacement(path, kept, found, last)) {
    if (mounted_ && !last && withhold(path, kept, found, *instead)) return;
    return reject(path, kept, found, *instead);
  }
  if (judge_->is_users_policy(path, kept, found)) return accept_policy(path, kept, found);
  if (is_policy(path) && mounted_) policies_[path].insert(found.content);
  if (kept.role == Role::program && found.content != LocalSettings::placeholder) {
    site_.report.add("changed files", path,
                     fmt::format("{} was written, with content that the repository had before",
                                 site_.report.name(path)));
  }
  // The last review compares a loose config with the one at launch, to judge its remotes.
  if (kept.role != Role::git_config || !kept.loose || !kept.from_launch) accept(path, kept, found);
}

void Keeper::run_pass(const std::set<Path>& landmarks, Pass pass) {
  site_.indexes.clear();
  std::set<Path> seen;
  std::exception_ptr shortage;
  const auto visit = [&](const Sighting& sighting) {
    const bool ours = sys::is_within_any(sighting.path, ledger_.trees);
    if (ours && seen.insert(sighting.path).second) {
      try {
        inspect(sighting, pass);
      } catch (const sys::Shortage&) {
        shortage = std::current_exception();
      } catch (const sys::Error& error) {
        site_.report.add(
            "failures", sighting.path,
            fmt::format("check {} yourself: {}", site_.report.name(sighting.path), error.what()));
      }
    }
    const auto kept = ledger_.files.find(sighting.path);
    if (kept != ledger_.files.end()) return kept->second.accepted;
    return ours ? Snapshot() : Snapshot::of(sighting.path);
  };
  survey_ = take_survey(site_, landmarks, visit);
  for (const auto& [path, kept] : ledger_.files) visit({path, kept.role, kept.git_directory});
  // The other files have had their turn. The ledger stays, so that a later run does the rest.
  if (shortage) std::rethrow_exception(shortage);
  std::erase_if(ledger_.files, [&](const auto& entry) {
    return !entry.second.from_launch && !covered_.contains(entry.first) &&
           !Snapshot::glance(entry.first).exists();
  });
  replaced_.clear();
}

void Keeper::review(const std::set<Path>& landmarks, bool last) {
  if (ledger_.trees.empty()) return;
  unsettled_ = false;
  run_pass(landmarks, last ? Pass::last : Pass::live);
  if (last) return;
  if (!withheld_.settle()) unsettled_ = true;
  ledgers_.save(ledger_);
  record_policies();
  release_new_policies();
  shield_new_work_trees();
}

void Keeper::remove_unreachable(const std::vector<std::string>& directories) {
  // git works with relative paths, and so reaches further than absolute ones can.
  constexpr std::size_t deepest = PATH_MAX - 2 * NAME_MAX;
  for (const std::string& directory : directories) {
    if (directory.size() > deepest && directory.rfind('/') <= deepest &&
        site_.is_writable(directory)) {
      quarantine_.take(directory, ", which lies too deep to be checked");
    }
  }
}

void Keeper::finish() {
  withheld_.finish();
  for (const Path& path : withheld_.marked()) quarantine_.amend(path, withheld_.unmarking(path));
  configs_.finish();
  local_settings_.finish();
  ledgers_.discard();
  report_policies();
}

bool Keeper::concerns(const Path& path) const {
  return ledger_.files.contains(path) || survey_.concerns(path) || withheld_.awaits(path);
}

std::set<Path> Keeper::places_to_watch() const {
  std::set<Path> places = survey_.listed;
  for (const auto& [path, kept] : ledger_.files) {
    places.insert(kept.loose ? path : path.parent_path());
  }
  return places;
}

void Keeper::notice(const Path& path, Change change) {
  const auto found = ledger_.files.find(path);
  if (found == ledger_.files.end() || found->second.loose || is_sealed(path)) return;
  Kept& kept = found->second;
  if (change == Change::created || change == Change::renamed_onto) {
    if (Snapshot::glance(path).identity == kept.accepted.identity) return;
    if (!site_.mounter->is_covered(path)) cover(path, kept);
    replaced_[path] = change == Change::created ? 1 : 0;
  } else if (const auto allowance = replaced_.find(path); allowance != replaced_.end()) {
    // A file that arrives by rename is complete, and one made in place has one writer.
    if (change == Change::closed && allowance->second > 0) --allowance->second;
    if (change == Change::written && allowance->second == 0) kept.loose = true;
  }
}

void Keeper::yield(const Path& path) {
  const auto found = ledger_.files.find(path);
  if (found == ledger_.files.end() || !found->second.tracked) return;
  Kept& kept = found->second;
  // Up to here, an edit under a mount was the host's. Nor may a review mount the file again
  // before git has removed it.
  inspect({path, kept.role, kept.git_directory}, Pass::live);
  kept.loose = true;
  ledgers_.save(ledger_);
  record_policies();
  site_.mounter->uncover(path);
  withheld_.reconsider(path);
}

void Keeper::distrust_mounts() {
  ledger_.nested = true;
  if (!ledger_.trees.empty()) ledgers_.save(ledger_);
  record_policies();
}

}  // namespace devbox::sandbox
