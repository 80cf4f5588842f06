// What the keeper does before the command starts. keeper_review.cpp has the rest.

#include "sandbox/guard/keeper.hpp"

#include <algorithm>

#include "sandbox/guard/names.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// Whether mounts suit the repository. They would keep a build or a test from removing the clones
/// and bare repositories that it makes.
bool is_lasting(const Site& site, const Path& git_directory) {
  constexpr std::ptrdiff_t deepest = 2;
  const Path root = site.root_of(git_directory);
  if (git_directory == root || root.filename() == ".git") return true;
  const Path relative = git_directory.lexically_relative(root);
  const auto marker = std::find(relative.begin(), relative.end(), ".git");
  return marker != relative.end() && std::distance(relative.begin(), marker) <= deepest &&
         !is_dependency(git_directory, root);
}

bool in_writable_work_tree(const Site& site, const Path& path) {
  return site.is_writable(path) && !has_component(path, ".git");
}

bool needs_mount(const Site& site, const Sighting& sighting) {
  if (sighting.role == Role::todo || sighting.role == Role::stray) return false;
  // `git worktree remove` and `git submodule deinit` remove the others.
  if (sighting.role == Role::pointer) return sighting.path == site.plan.locations.project / ".git";
  return sighting.git_directory.empty() || is_lasting(site, sighting.git_directory);
}

}  // namespace

Keeper::Keeper(Site& site)
    : site_(site),
      ledgers_(site.files.state / "ledgers", site.run),
      quarantine_(site.files.state / "quarantine" / site.run, site.report),
      withheld_(site),
      configs_(site),
      local_settings_(site) {}

void Keeper::enrol(const Sighting& sighting) {
  const auto inherited = ledger_.files.find(sighting.path);
  Snapshot found =
      inherited == ledger_.files.end() ? Snapshot::of(sighting.path) : inherited->second.accepted;
  if (!found.exists() || S_ISDIR(found.mode)) return;
  if (sighting.role == Role::stray && found.is_file()) return;
  const bool in_work_tree = in_writable_work_tree(site_, sighting.path);
  ledger_.files[sighting.path] = {.role = sighting.role,
                                  .git_directory = sighting.git_directory,
                                  .accepted = std::move(found),
                                  .loose = !needs_mount(site_, sighting),
                                  .from_launch = true,
                                  .tracked = in_work_tree && site_.is_tracked(sighting.path)};
}

bool Keeper::adopt(Ledgers::Other& other, const std::set<Path>& landmarks) {
  ledger_ = std::move(other.ledger);
  judge_.emplace(site_, ledger_);
  run_pass(landmarks, other.running ? Pass::live : Pass::recovery);
  if (other.running) return false;
  // What is left waits for a run that can write there. The rest is the user's again.
  const auto is_done = [&](const Path& path) {
    return site_.is_writable(path) || sys::is_within_any(path, site_.files.records);
  };
  const bool any_done = std::erase_if(ledger_.trees, is_done) > 0;
  std::erase_if(ledger_.files,
                [&](const auto& entry) { return !sys::is_within_any(entry.first, ledger_.trees); });
  if (any_done)
    Quarantine(site_.files.state / "quarantine" / other.file.stem(), site_.report).resume();
  if (ledger_.trees.empty()) {
    ledgers_.discard(other.file);
  } else {
    write_own_file(other.file, ledger_.encode());
  }
  return any_done;
}

bool Keeper::take_stock(const std::set<Path>& landmarks) {
  // While another sandbox runs, the files on disk are no baseline: its guard's is.
  Ledger inherited;
  bool recovered = false;
  for (Ledgers::Other& other : ledgers_.others()) {
    recovered |= adopt(other, landmarks);
    if (!other.running) continue;
    inherited.trees.insert(inherited.trees.end(), ledger_.trees.begin(), ledger_.trees.end());
    inherited.files.merge(ledger_.files);
  }
  ledger_ = {.started = site_.started, .trees = site_.plan.writable};
  ledger_.trees.insert(ledger_.trees.end(), site_.files.records.begin(), site_.files.records.end());
  survey_ = take_survey(site_, landmarks, [&](const Sighting& sighting) {
    if (const auto known = inherited.files.find(sighting.path); known != inherited.files.end()) {
      ledger_.files.insert(*known);
    } else if (sys::is_within_any(sighting.path, inherited.trees)) {
      return Snapshot();
    }
    enrol(sighting);
    const auto kept = ledger_.files.find(sighting.path);
    return kept == ledger_.files.end() ? Snapshot() : kept->second.accepted;
  });
  judge_.emplace(site_, ledger_);
  choose_sealed();
  if (!ledger_.trees.empty()) ledgers_.save(ledger_);
  return recovered;
}

void Keeper::choose_sealed() {
  for (const Path& directory : survey_.git_directories) {
    if (!site_.is_writable(directory) || !is_lasting(site_, directory)) continue;
    std::vector<Path> chosen = {directory / "hooks"};
    for (const Path& linked : sys::children_of(directory / "worktrees")) {
      if (site_.unseen_marker(linked)) chosen.push_back(linked);
    }
    for (const Path& path : chosen) {
      const Snapshot found = Snapshot::glance(path);
      if (S_ISDIR(found.mode)) sealed_[path] = found.identity;
    }
  }
}

void Keeper::shield_new_work_trees() {
  for (const Path& linked : survey_.git_directories) {
    if (linked.parent_path().filename() != "worktrees" || !site_.is_writable(linked)) continue;
    // Only the host can have made one that is on the host and out of the sandbox's sight.
    if (site_.has_unseen_work_tree(linked) && !site_.mounter->is_covered(linked)) {
      site_.mounter->seal(linked);
    }
  }
}

bool Keeper::is_sealed(const Path& path) const {
  const auto after = sealed_.upper_bound(path);
  if (after == sealed_.begin()) return false;
  const auto& [directory, identity] = *std::prev(after);
  return sys::is_within(path, directory) && Snapshot::glance(directory).identity == identity;
}

std::vector<Path> Keeper::mount_points() const {
  std::vector<Path> paths;
  paths.reserve(sealed_.size());
  for (const auto& [directory, identity] : sealed_) paths.push_back(directory);
  for (const auto& [path, kept] : ledger_.files) {
    if (!kept.loose && !is_sealed(path)) paths.push_back(path);
  }
  return paths;
}

std::vector<Path> Keeper::untracked() const {
  std::vector<Path> paths;
  if (site_.plan.private_claude_settings) paths.push_back(local_settings_.path());
  for (const auto& [path, kept] : ledger_.files) {
    if (!kept.loose && !kept.tracked && in_writable_work_tree(site_, path)) paths.push_back(path);
  }
  return paths;
}

void Keeper::cover(const Path& path, const Kept& kept) {
  site_.mounter->renew_pins(path);
  const Snapshot& file = kept.accepted;
  const bool copyable = file.is_file() && file.whole;
  if (copyable && local_settings_.is(path) && !kept.tracked) return local_settings_.cover(file);
  if (copyable && kept.role == Role::git_config && path.filename() == "config" &&
      configs_.cover(path, file.content)) {
    return;
  }
  // husky writes its hooks anew at each `npm install`.
  if (copyable && path.parent_path().filename() == "_" && !kept.tracked) {
    site_.mounter->cover(path, file.content, file.mode, Mounter::Access::write);
    return;
  }
  if (site_.is_writable(path)) site_.mounter->seal(path);
}

void Keeper::apply() {
  for (const auto& [directory, identity] : sealed_) site_.mounter->seal(directory);
  for (auto& [path, kept] : ledger_.files) {
    if (!kept.loose && !is_sealed(path)) {
      cover(path, kept);
      if (kept.role == Role::program) covered_.insert(path);
    }
    kept.loose = kept.loose || kept.accepted.has_other_names;
  }
  mounted_ = true;
  record_policies();
}

}  // namespace devbox::sandbox
