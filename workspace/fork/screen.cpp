#include "workspace/fork/screen.hpp"

#include <algorithm>
#include <climits>

#include "workspace/fork/agent_state.hpp"
#include "workspace/gate/directory_move.hpp"
#include "workspace/git/vetting.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace::fork {
namespace {

using sys::Path;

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
    if (is_kept(change))
      change = {.path = change.path, .theirs = change.theirs, .objection = "it holds the history"};
  }
  comparison.spread_blocks();
  std::erase_if(changes, is_kept);
}

/// The directories that git takes for repositories once the changes are made, and not before.
std::set<Path> new_repositories(const Comparison& comparison, const Rules& rules) {
  std::set<Path> found;
  for (const Change& change : comparison.changes) {
    if (change.is_deletion() || !Survey::shapes_directory(leaf_of(change.path))) continue;
    const std::string directory = parent_of(change.path);
    const auto has = [&](const char* name) {
      const Node ours = comparison.upper.at(join(directory, name));
      return ours || comparison.host.at(join(directory, name));
    };
    const Path path = comparison.host.name(change.path).parent_path();
    if (Survey::has_git_layout(has) && !rules.classify(path).git_directory) found.insert(path);
  }
  return found;
}

/// What the fork has at the change's path, for the gate.
Snapshot wanted_by(const Comparison& comparison, const Change& change, Gate& gate,
                   const Place& place) {
  Snapshot wanted =
      snapshot_of(comparison.upper, change.path, change.ours, config::limits::checked_file_bytes);
  const Path path = comparison.host.name(change.path);
  if (place.guard != Guard::git_config || !change.theirs.is_file() || !wanted.is_file())
    return wanted;
  // What the fork started from is not kept, so once the host has changed it only new keys count.
  if (const Seen* seen = comparison.base.find(change.path);
      seen == nullptr || seen->stamp != change.theirs.stamp()) {
    wanted.content = git::merge_config(gate.present(path, place).snapshot(path).content, "",
                                       wanted.content, false)
                         .value_or(wanted.content);
  }
  return wanted;
}

/// Only its content tells a private key with an ordinary name. The fork has seen a stand-in for it.
void look_for_key(const Change& change, const Path& path, Gate& gate) {
  if (!change.theirs.is_file() || change.theirs.size > Secrets::key_bytes) return;
  const Place place = gate.rules().classify(path);
  if (place.secret != Secret::none || place.dependency) return;
  const Snapshot file = Snapshot::of(path, Secrets::key_bytes);
  if (is_private_key(file.content)) gate.secrets().adopt(file.identity, Secret::opaque);
}

void screen_change(const Comparison& comparison, Change& change, Gate& gate, StrayLinks& links) {
  const Path path = comparison.host.name(change.path);
  if (change.ours && !change.ours.is_file() && !change.ours.is_directory() &&
      !change.ours.is_link()) {
    change.objection = "it is no file, link or directory";
    return;
  }
  if (comparison.layer.kind == Layer::Kind::shared) {
    change.objection = "your own programs read it";
    change.conflict = false;
    return;
  }
  if (comparison.layer.kind == Layer::Kind::home) return;
  if (path.native().size() >= PATH_MAX - NAME_MAX) {
    change.objection = "it lies too deep to be checked";
    return;
  }
  look_for_key(change, path, gate);
  const Place place = gate.place_of(path);
  if (!place.writable) {
    change.objection =
        change.is_deletion() ? "a work tree outside the project needs it" : "it is read-only";
    return;
  }
  // The fork has not seen it.
  if (place.unlisted && change.theirs.is_link() && !gate.present(path, place).exists()) {
    change.objection = "it is hidden";
    return;
  }
  const bool is_link = change.ours.is_link() || change.theirs.is_link();
  const bool strays = change.ours.is_link() &&
                      !links.admits(path, wanted_by(comparison, change, gate, place).content);
  if (change.ours.is_directory() || change.theirs.is_directory() ||
      (place.is_ordinary() && !(is_link && place.guards_links()) && !strays)) {
    return;
  }
  const Snapshot wanted = wanted_by(comparison, change, gate, place);
  const bool masked = gate.is_users_secret(path, place);
  change.secret = masked || (place.guard == Guard::git_config && change.theirs.is_file() &&
                             gate.present(path, place).source != Version::Source::copy);
  change.objection = masked          ? "it is masked"
                     : !wanted.whole ? "it is too large to be checked"
                                     : "programs on the host act on it";
  if (place.guard == Guard::git_config && wanted.is_file()) change.conflict = false;
  change.gated = wanted.whole;
  change.passes = wanted.whole && !masked &&
                  gate.vetting().judge(path, place, Snapshot::of(path), wanted).passes;
}

}  // namespace

Snapshot snapshot_of(const Subtree& tree, const std::string& path, const Node& node,
                     std::size_t limit) {
  if (!node.is_file() && !node.is_link()) return {};
  auto content = tree.content(path, node, limit);
  return {.mode = node.mode & (S_IFMT | ACCESSPERMS),
          .content = content.value_or(""),
          .whole = content.has_value(),
          .size = node.size};
}

void screen(std::vector<Comparison>& comparisons, Gate& gate) {
  StrayLinks links = gate.stray_links();
  for (Comparison& comparison : comparisons) {
    if (comparison.layer.is_project() && !comparison.changes.empty()) {
      // A walk leaves out dependencies.
      std::set<Path> directories;
      for (const Change& change : comparison.changes) {
        for (Path at = comparison.host.name(change.path).parent_path();
             gate.plan().grant_of(at) != nullptr && directories.insert(at).second;)
          at = at.parent_path();
      }
      for (const Path& directory : directories) gate.survey().visit(directory);
      comparison.new_repositories = new_repositories(comparison, gate.rules());
      for (const Path& directory : comparison.new_repositories)
        gate.rules().mark(directory, {.git_directory = true, .writable = true});
    }
    for (const Change& change : comparison.changes) {
      if (change.theirs.is_link() && !comparison.layer.is_in_home())
        gate.note_leaving(comparison.host.name(change.path), links);
    }
    for (Change& change : comparison.changes) screen_change(comparison, change, gate, links);
    merge_agent_state(comparison);
  }
}

void settle_blocks(std::vector<Comparison>& comparisons) {
  for (Comparison& comparison : comparisons) {
    comparison.leave_out_empty_directories();
    keep_history(comparison);
  }
}

void guard_new_repositories(const Comparison& comparison, Gate& gate) {
  for (const Path& directory : comparison.new_repositories) {
    if (!Snapshot::glance(directory).is_directory()) continue;
    gate.rules().forget_layout(directory);
    make_repository(gate, directory);
    for (const Path& other : comparison.new_repositories)
      gate.rules().mark(other, {.git_directory = true, .writable = true});
  }
}

void note_objects(const Comparison& comparison, Gate& gate) {
  if (comparison.layer.is_in_home()) return;
  for (const Change& change : comparison.changes) {
    if (change.is_blocked() || change.is_deletion() || !git::is_object_name(leaf_of(change.path)))
      continue;
    const sys::Descriptor file =
        change.ours.is_file() ? comparison.upper.open_file(change.path) : sys::Descriptor();
    gate.history().note_arrival(comparison.host.name(change.path), file.get());
  }
}

std::size_t pass_through_gate(const Comparison& comparison, Gate& gate) {
  std::size_t passed = 0;
  for (const Change& change : comparison.changes) {
    if (!change.gated || change.is_conflict() || change.ours.is_directory()) continue;
    const Path path = comparison.host.name(change.path);
    const Place place = gate.place_of(path);
    // Without a base it is a conflict among the held changes too.
    gate.put(path, wanted_by(comparison, change, gate, place),
             change.conflict ? Gate::Base{"?"} : gate.base_of(path, place));
    gate.settle(path);
    passed += gate.held().find(path) == nullptr ? 1 : 0;
  }
  return passed;
}

}  // namespace devbox::workspace::fork
