// What becomes of the masks while the command runs, and after it.

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sandbox/guard/masks.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// A sandbox can hold git's lock, or a file open, for ever.
constexpr std::chrono::seconds longest_wait(30);
/// git commands come in bursts, and one that starts just as the mask returns would fail.
constexpr std::chrono::milliseconds pause_after_git(700);

}  // namespace

void Masks::report_exposure(const Path& path, const Mask& mask) {
  if (mask.planned && (!mask.content.empty() || !site_.mounter->is_covered(path))) return;
  site_.report.add(
      "exposed secrets", path,
      fmt::format("{} was replaced from outside, which lifted its mask for a moment: the sandbox "
                  "may have read it{}",
                  site_.report.name(path),
                  site_.plan.race_free ? "" : R"( ("fs": {"race_free": true} prevents this))"));
}

bool Masks::is_new_secret(const Path& path) const {
  const std::string name = path.filename();
  if (!is_secret_name(name) && !may_be_key(path) &&
      (site_.plan.hide.empty() || !site_.hide.covers(path, site_.root_of(path)))) {
    return false;
  }
  const Path root = site_.root_of(path);
  return !root.empty() && !holds(path) && !lies_in_mask(path) && !reveal_.covers(path, root) &&
         !is_dependency(path, root) && !has_component(path, ".git") &&
         Snapshot::glance(path).is_file();
}

void Masks::note_draft(const Path& path) {
  if (drafts_.size() < config::limits::masked_files && drafts_.insert(path).second)
    new_drafts_ = true;
}

bool Masks::mask_draft(const Path& path) {
  const Path directory = path.parent_path();
  for (auto other = masks_.lower_bound(directory);
       other != masks_.end() && sys::is_within(other->first, directory); ++other) {
    if (!other->second.secret || other->first != other->second.first_path ||
        !is_draft_of(path.filename().native(), other->first.filename().native()) ||
        other->first.parent_path() != directory) {
      continue;
    }
    if (!site_.mounter->is_covered(path)) site_.mounter->cover(path, stand_in({}, {}), 0600);
    note_draft(path);
    retire({.original = Snapshot::glance(path), .first_path = path});
    remember();
    return true;
  }
  return false;
}

bool Masks::expect_write(std::string_view name) {
  if (!name.empty() && !is_secret_name(name) && !hidden_names_.matches({}, name)) {
    // It may be an SSH key, or lie in a hidden directory.
    authorship_.note_plain_write(name);
    return false;
  }
  authorship_.note_write(name);
  return true;
}

bool Masks::is_sandboxes(const Path& path) {
  // To give a masked file a new name is not to write it.
  if (!site_.is_writable(path) || remembered_.contains(Snapshot::glance(path).identity)) {
    return authorship_.remembers(path, Snapshot::of(path));
  }
  return blind_ || authorship_.recognise(path);
}

bool Masks::mask_if_hosts(const Path& path, bool patient) {
  if (!is_new_secret(path)) return true;
  if (site_.mounter->is_covered(path)) {
    // The host has renamed a masked file or its directory, and the mask has come along.
    if (!site_.is_tracked(path)) note_draft(path);
    return true;
  }
  if (is_sandboxes(path)) return !patient || !has_writers(path);
  const Snapshot file = Snapshot::of(path);
  // What will be in a PEM file decides about it. Any other is safest with a mask from the start.
  const bool undecided = file.content.empty() && !path.filename().native().starts_with('.');
  if (undecided || is_harmless(path, file.content) ||
      masks_.size() >= config::limits::masked_files) {
    return true;
  }
  if (patient && site_.is_index_locked(path)) return false;
  site_.indexes.erase(site_.repository_of(path).value_or(git::Repository()).work_tree);
  const auto committed = site_.committed({path});
  if (!committed.empty() && committed.at(path) == file.content) return true;
  add(path, path);
  Mask& mask = masks_[path];
  mask.tracked = !committed.empty();
  if (mask.tracked) mask.content = committed.at(path);
  put(path, mask);
  // Read again, since it may have been written just before the mask came.
  if (Snapshot::glance(path).size == 0) return true;
  site_.report.add("exposed secrets", path,
                   fmt::format("{} was written outside, and had no mask for a moment: the sandbox "
                               "may have read it",
                               site_.report.name(path)));
  return true;
}

void Masks::renew_stand_in(const Path& path, Mask& mask) {
  const Snapshot file = Snapshot::of(path);
  std::string content = stand_in(mask.first_path.filename().native(), file.content);
  if (!file.is_file() || content == mask.content) return;
  mask.content = std::move(content);
  put(path, mask);
}

void Masks::retire(const Mask& mask) {
  if (!mask.secret || mask.planned || !mask.original.exists()) return;
  retired_[mask.original.identity] = mask.first_path;
  inodes_.insert(mask.original.inode);
}

void Masks::notice(const Path& path) {
  const auto found = masks_.find(path);
  if (found == masks_.end()) {
    if (!mask_draft(path)) notice_write(path);
    if (const auto key = key_beside(path); key && !has(*key)) notice_write(*key);
    return;
  }
  Mask& mask = found->second;
  if (mask.lifted) return notice_write(path);
  const bool fell_off = !site_.mounter->is_covered(path);
  if (fell_off) put(path, mask);
  const Snapshot now = Snapshot::glance(path);
  if (!now.exists() || now.identity == mask.original.identity) return;
  // A draft brings its own mask along, but was readable before it had one.
  mask.exposed = mask.exposed || fell_off || (!site_.plan.race_free && !mask.planned);
  if (!mask.planned) unsettled_.try_emplace(path, Clock::now());
  if (!mask.tracked && std::exchange(mask.exposed, false)) report_exposure(path, mask);
  retire(mask);
  mask.original.identity = now.identity;
  mask.original.inode = now.inode;
  remember();
}

void Masks::notice_write(const Path& path) {
  const auto found = masks_.find(path);
  if (found == masks_.end() ? is_new_secret(path) : !found->second.planned) {
    unsettled_.try_emplace(path, Clock::now());
  }
}

bool Masks::is_in_flux(const Path& path) const {
  const auto found = masks_.find(path);
  // git has announced the removal, but has yet to make it.
  if (found != masks_.end() && found->second.by_git &&
      Snapshot::glance(path).identity == found->second.original.identity) {
    return true;
  }
  if (found != masks_.end() && found->second.by_git && site_.mounter->runs("git")) return true;
  return site_.is_index_locked(path) || (Snapshot::glance(path).is_file() && has_writers(path));
}

bool Masks::follow_git(const Path& path, Mask& mask, bool patient) {
  const bool by_git = std::exchange(mask.by_git, false);
  const bool exposed = std::exchange(mask.exposed, false);
  Snapshot file = Snapshot::of(path);
  // A fork has an index of its own, and this is the host's.
  const bool comparable = file.is_file() && !sys::is_within_any(path, site_.plan.forked);
  const auto contents = site_.committed(comparable ? std::vector{path} : std::vector<Path>());
  if (contents.empty()) {
    // It is gone, untracked or in a conflict. Under a mask, git could not record a resolution.
    if (exposed) report_exposure(path, mask);
    return true;
  }
  const std::string& committed = contents.begin()->second;
  const bool differs = std::exchange(file.content, {}) != committed;
  // As after `git stash pop`.
  if (differs && by_git) return true;
  // A mask has other stat data than the file, which a git that has seen those takes for an edit.
  if (patient && !differs && site_.mounter->runs("git")) return false;
  const bool was_lifted = std::exchange(mask.lifted, false);
  if (file.identity != mask.original.identity) retire(mask);
  mask.secret = differs;
  mask.original = std::move(file);
  if (std::exchange(mask.content, committed) != committed || was_lifted) put(path, mask);
  if (differs && (exposed || was_lifted)) report_exposure(path, mask);
  remember();
  return true;
}

bool Masks::settle() {
  for (const Path& path : authorship_.take_reopened()) notice_write(path);
  if (unsettled_.empty()) return std::exchange(new_drafts_, false);
  const std::vector<Path> before = paths();
  site_.indexes.clear();
  std::erase_if(unsettled_, [&](const auto& entry) {
    const auto& [path, since] = entry;
    const bool patient = Clock::now() < since + longest_wait;
    if (!has(path)) return mask_if_hosts(path, patient);
    const bool gone =
        !masks_[path].tracked && !site_.plan.race_free && !Snapshot::glance(path).exists();
    if ((gone || !holds(path)) && Clock::now() < since + pause_after_git) return false;
    if (gone) {
      // Not in the middle of a save, then. The name is free for the sandbox's own files.
      retire(masks_.extract(path).mapped());
      return true;
    }
    if (patient && is_in_flux(path)) return false;
    if (masks_[path].tracked) return follow_git(path, masks_[path], patient);
    renew_stand_in(path, masks_[path]);
    return true;
  });
  authorship_.save(false);
  const bool changed = paths() != before;
  if (changed) remember();
  return std::exchange(new_drafts_, false) || changed;
}

void Masks::yield(const Path& path) {
  const auto found = masks_.find(path);
  if (found == masks_.end() || !found->second.tracked) return;
  Mask& mask = found->second;
  if (!mask.lifted) {
    site_.indexes.clear();
    if (Snapshot::of(path).content != mask.content) follow_git(path, mask);
    if (Snapshot::of(path).content != mask.content) return;
    site_.mounter->uncover(path);
  }
  mask.original.identity = Snapshot::glance(path).identity;
  mask.lifted = mask.by_git = true;
  mask.exposed = false;
  if (site_.is_writable(path)) unsettled_[path] = Clock::now();
  remember();
}

void Masks::finish(const std::set<Path>& found) {
  site_.indexes.clear();
  for (auto& [path, mask] : masks_) {
    if (!mask.lifted) notice(path);
    if (mask.exposed) follow_git(path, mask);
  }
  std::vector<std::string> made;
  std::vector<std::string> unmasked;
  for (const Path& path : found) {
    if (!is_new_secret(path) || site_.mounter->is_covered(path) || site_.is_tracked(path) ||
        is_harmless(path, Snapshot::of(path).content)) {
      continue;
    }
    const bool own = is_sandboxes(path) && authorship_.remembers(path, Snapshot::of(path));
    if (!own || site_.hide.covers(path, site_.root_of(path))) {
      unmasked.push_back(site_.report.name(path));
    } else if (authorship_.fresh().contains(path)) {
      made.push_back(site_.report.name(path));
    }
  }
  authorship_.save(true);
  const auto tell = [&](const char* what, const std::vector<std::string>& names) {
    if (!names.empty()) site_.report.add("new secrets", what, what + Report::list(names));
  };
  tell("made inside, so not masked until you change it: ", made);
  tell("new in this run, so readable until now and masked from the next: ", unmasked);
}

}  // namespace devbox::sandbox
