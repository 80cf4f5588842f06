#include "sandbox/fork/screen.hpp"

#include <algorithm>
#include <climits>

#include "sandbox/fork/git_state.hpp"
#include "sandbox/fork/overlay.hpp"
#include "sandbox/fork/shield.hpp"
#include "sandbox/git/vetting.hpp"
#include "sandbox/guard/judge.hpp"
#include "sandbox/guard/names.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox::fork {
namespace {

using sys::Path;

constexpr const char* runs_later = "programs on the host act on it";

/// Takes the guards' survey twice: of the host, and of the host as it would be after the changes.
class Screen {
 public:
  Screen(const FilePlan& plan, std::chrono::nanoseconds created) : site_(plan), stock_(site_) {
    ledger_.started = created;
    before_ = take_survey(site_, stock_.landmarks,
                          [&](const Sighting& sighting) { return enrol(sighting); });
    reserved_ = before_.listed;
    for (const Path& path : before_.probed) {
      if (!Snapshot::glance(path).exists()) reserved_.insert(path);
    }
    for (const Path& directory : before_.git_directories) {
      if (site_.has_unseen_work_tree(directory)) linked_.insert(directory);
    }
  }

  void add(Path path, Change& change) {
    if (!change.is_deletion()) stock_.note(path);
    changes_.emplace(std::move(path), &change);
  }

  /// Call it while the fork's view stands.
  void judge() {
    const Judge judge(site_, ledger_);
    site_.indexes.clear();
    after_ = take_survey(site_, stock_.landmarks,
                         [&](const Sighting& sighting) { return inspect(judge, sighting); });
    const std::set<Path> secrets(stock_.secrets.begin(), stock_.secrets.end());
    for (const auto& [path, change] : changes_) {
      if (lies_in(path, secrets)) {
        *change = {change->path, change->ours, change->theirs, false, "it is masked", {}, true};
      } else if (change->ours && path.native().size() > PATH_MAX - 2 * NAME_MAX) {
        // git works with relative paths, and so reaches further than the survey's absolute ones.
        change->objection = "it lies too deep to be checked";
        change->instead.reset();
      } else if (change->is_deletion() && lies_in(path, linked_)) {
        change->objection = "a work tree outside the project needs it";
      } else if (is_refused_unseen(path, *change)) {
        change->objection = runs_later;
        change->instead.reset();
      }
      change->secret = change->secret || holds_credentials(path);
    }
  }

 private:
  static bool lies_in(Path path, const std::set<Path>& places) {
    for (; path.has_relative_path(); path = path.parent_path()) {
      if (places.contains(path)) return true;
    }
    return false;
  }

  const Kept* on_host(const Path& path) const {
    const auto found = ledger_.files.find(path);
    return found != ledger_.files.end() ? &found->second : nullptr;
  }

  bool holds_credentials(const Path& path) const {
    const Kept* kept = on_host(path);
    if (kept == nullptr) return false;
    const std::string& content = kept->accepted.content;
    return kept->role == Role::git_config ? shown_config(content) != git::parse_config(content)
                                          : path.filename() == "settings.local.json";
  }

  Snapshot enrol(const Sighting& sighting) {
    Snapshot found = Snapshot::of(sighting.path);
    if (!found.exists() || S_ISDIR(found.mode)) return {};
    const bool in_work_tree = sighting.git_directory.empty() && sighting.role == Role::program;
    ledger_.files[sighting.path] = {.role = sighting.role,
                                    .git_directory = sighting.git_directory,
                                    .accepted = found,
                                    .from_launch = true,
                                    .tracked = in_work_tree && site_.is_tracked(sighting.path)};
    if (const auto repository = site_.repository_of(sighting.path);
        ledger_.files[sighting.path].tracked && repository &&
        git::OldObjects(*repository, time_now()).has_blob(found.content)) {
      committed_.insert(sighting.path);
    }
    return found;
  }

  /// Returns what will stand at the sighting's path.
  Snapshot inspect(const Judge& judge, const Sighting& sighting) {
    const Path& path = sighting.path;
    Snapshot found = Snapshot::of(path);
    if (!found.exists() || S_ISDIR(found.mode)) return {};
    const Kept* known = on_host(path);
    const Kept kept = known != nullptr ? *known : Kept{sighting.role, sighting.git_directory};
    const auto changed = changes_.find(path);
    if (changed == changes_.end()) {
      // A file that was inert, perhaps from another fork, and that the changes give a part.
      if (known == nullptr && site_.is_writable(path) &&
          judge.replacement(path, kept, found, true)) {
        awakens_ = true;
      }
      return found;
    }
    Change& change = *changed->second;
    judged_.insert(path);
    const bool is_fixed = known != nullptr && ((kept.role == Role::program && !kept.tracked) ||
                                               path == site_.plan.locations.project / ".git");
    if (known != nullptr && kept.role == Role::git_config) {
      carry_settings(change, kept.accepted, found);
    } else if (is_fixed) {
      change.objection = runs_later;
    } else if (const auto instead = judge.replacement(path, kept, found, true)) {
      change.objection = runs_later;
      if (found.is_file() && instead->is_file() && !instead->reads_as(kept.accepted)) {
        change.instead = instead->content;
      }
    }
    if (change.is_blocked()) return kept.accepted;
    if (change.instead) found.content = *change.instead;
    return found;
  }

  /// New remotes and tracking settings are added to what the host's file holds by now.
  void carry_settings(Change& change, const Snapshot& host, const Snapshot& found) const {
    change.objection = "git on the host acts on it";
    change.conflict = false;
    const auto inside = git::parse_config(found.content);
    auto all = git::parse_config(host.content);
    if (!inside || !all || !found.is_file() || !found.whole || !host.is_file() || !host.whole)
      return;
    all->insert(all->end(), site_.plan.user_git.begin(), site_.plan.user_git.end());
    const git::Carried carried = git::carry_over(*shown_config(host.content), *inside, *all);
    if (carried.entries.empty()) return;
    // A last line that ends in a backslash continues on the next.
    const bool ended = host.content.ends_with('\n') && !host.content.ends_with("\\\n");
    change.instead = host.content + (ended ? "" : "\n\n") + git::write_config(carried.entries);
    if (carried.dropped.empty()) change.objection.clear();
  }

  /// The second survey misses what the fork has deleted, and what only that leads to. The host
  /// keeps such files, so the first survey has the say.
  bool is_refused_unseen(const Path& path, const Change& change) {
    const bool reshapes = change.is_addition() || change.is_deletion();
    if (awakens_ && (reshapes || judged_.contains(path)) &&
        (!landmark_name(leaf_of(change.path)).empty() || after_.concerns(path))) {
      return true;
    }
    if (judged_.contains(path) || change.ours.is_directory()) return false;
    if (change.is_deletion()) return must_stay(path);
    return before_.concerns(path) ? path.extension() != ".sample" : lies_in(path, reserved_);
  }

  bool must_stay(const Path& path) {
    const Path marker = site_.plan.locations.project / ".git";
    const Kept* kept = on_host(path);
    if (path == marker) return true;
    if (kept == nullptr || (kept->role != Role::program && kept->role != Role::git_config)) {
      return false;
    }
    // git has removed it, as a checkout does, and the history still has it.
    if (committed_.contains(path) && site_.repository_of(path) && !site_.is_tracked(path)) {
      return false;
    }
    // A nested repository may go as a whole.
    const auto repository = changes_.find(kept->git_directory);
    return repository == changes_.end() || !repository->second->is_deletion() ||
           repository->first == marker;
  }

  Site site_;
  Stock stock_;
  Ledger ledger_;  ///< The host's guarded files.
  Survey before_;
  Survey after_;
  /// Where the host's settings look for programs, whether or not anything is there yet.
  std::set<Path> reserved_;
  /// The git directories of work trees that git in the fork takes for deleted, and prunes.
  std::set<Path> linked_;
  std::map<Path, Change*> changes_;
  std::set<Path> judged_;
  std::set<Path> committed_;  ///< The tracked ones among the host's files whose content git has.
  bool awakens_ = false;
};

/// Blocks the deletion of git's objects, which the host's newer commits may need, and that of the
/// project's repository as a whole. Spreads all blocks, and then forgets these many deletions.
void keep_history(Comparison& comparison) {
  std::vector<Change>& changes = comparison.changes;
  std::string kept =
      comparison.layer.kind == Layer::Kind::repository ? "objects/" : ".git/objects/";
  const auto removes_repository = [](const Change& change) {
    return change.path == ".git" && change.is_deletion();
  };
  if (std::any_of(changes.begin(), changes.end(), removes_repository)) kept = ".git/";
  const auto is_kept = [&](const Change& change) {
    return comparison.layer.is_project() && change.is_deletion() && change.path.starts_with(kept);
  };
  for (Change& change : changes) {
    if (is_kept(change)) change = {change.path, {}, change.theirs, false, "it holds the history"};
  }
  comparison.spread_blocks();
  std::erase_if(changes, is_kept);
}

void screen_kinds(Comparison& comparison) {
  for (Change& change : comparison.changes) {
    const Node& node = change.ours;
    if (!node || node.is_file() || node.is_directory()) continue;
    if (!node.is_link()) {
      change.objection = "it is no file, link or directory";
    } else if (comparison.layer.kind == Layer::Kind::records) {
      change.objection = "the agent on the host would follow it";
    }
  }
}

}  // namespace

void screen(std::vector<Comparison>& comparisons, FilePlan plan, std::chrono::nanoseconds created) {
  std::vector<Layer> layers;
  for (Comparison& comparison : comparisons) {
    if (!comparison.layer.is_project()) continue;
    layers.push_back(comparison.layer);
    for (auto* list :
         {&plan.guards.forked, &plan.guards.masked, &plan.guards.writable, &plan.writable}) {
      list->push_back(comparison.layer.host);
    }
  }
  const auto changes_project = [](const Comparison& comparison) {
    return comparison.layer.is_project() && !comparison.changes.empty();
  };
  if (std::any_of(comparisons.begin(), comparisons.end(), changes_project)) {
    Screen guards(plan, created);
    for (Comparison& comparison : comparisons) {
      if (!comparison.layer.is_project()) continue;
      for (Change& change : comparison.changes)
        guards.add(comparison.host.name(change.path), change);
    }
    const View view(layers);
    guards.judge();
  }
  for (Comparison& comparison : comparisons) {
    screen_kinds(comparison);
    keep_git_consistent(comparison);
    keep_history(comparison);
  }
}

}  // namespace devbox::sandbox::fork
