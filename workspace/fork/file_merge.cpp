#include "workspace/fork/file_merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/text.hpp"
#include "workspace/git/old_objects.hpp"

namespace devbox::workspace::fork {
namespace {

using config::limits::fork_merge_bytes;

mode_t git_mode(const Node& node) {
  if (node.is_file()) return (node.mode & S_IXUSR) != 0 ? 0100755 : 0100644;
  return node.is_link() ? S_IFLNK : 0;
}

/// Whether what `tree` has at `path` is that entry of a commit.
bool is_entry(const Subtree& tree, const std::string& path, const Node& node,
              const TreeEntry& entry) {
  if (git_mode(node) != entry.mode) return false;
  if (entry.mode == 0) return true;
  const auto content = tree.content(path, node, config::limits::fork_digest_bytes);
  return content && git::is_blob(entry.id, *content);
}

/// A commit for git-fast-import(1): a child of `base`, with the files of another commit.
class Draft {
 public:
  Draft(const ScratchRepository& git, const char* reference, const std::string& base,
        const std::string& commit)
      : text(fmt::format("commit {}\ncommitter devbox <> 0 +0000\ndata 0\nfrom {}\n"
                         "M 040000 {} \"\"\n",
                         reference, base, git.ask({"rev-parse", commit + "^{tree}"}))) {}

  void put(const std::string& name, const Subtree& tree, const std::string& path,
           const Node& node) {
    std::string quoted;
    for (const unsigned char c : name) quoted += fmt::format("\\{:03o}", c);
    if (!node) return static_cast<void>(text += fmt::format("D \"{}\"\n", quoted));
    const std::string content = tree.content(path, node, fork_merge_bytes).value();
    text += fmt::format("M {:o} inline \"{}\"\ndata {}\n{}\n", git_mode(node), quoted,
                        content.size(), content);
  }

  std::string text;
};

void take(Change& change, const TreeEntry& entry, std::string content) {
  if ((entry.mode ^ change.ours.mode) & S_IXUSR) {
    const mode_t runnable = (entry.mode & S_IXUSR) != 0 ? (change.ours.mode & 0444) >> 2 : 0;
    change.ours.mode = (change.ours.mode & ~mode_t{0111}) | runnable;
  }
  change.ours.size = content.size();
  change.merged = std::move(content);
  change.conflict = false;
}

}  // namespace

std::string WorkTree::attributes() const {
  const std::string path = path_of(".gitattributes");
  const Node node = comparison_.host.at(path);
  return node.is_file() ? comparison_.host.content(path, node, fork_merge_bytes).value_or("") : "";
}

std::map<std::string, Change*> WorkTree::changes() const {
  std::map<std::string, Change*> found;
  for (Change& change : comparison_.changes) {
    if (change.ours.is_directory() || change.theirs.is_directory() ||
        !is_within(change.path, root_) || is_within(change.path, path_of(".git")) ||
        change.path == root_)
      continue;
    found.emplace(change.path.substr(root_.empty() ? 0 : root_.size() + 1), &change);
  }
  return found;
}

bool WorkTree::can_merge(const Change& change) const {
  const auto fits = [](const Node& node) {
    return !node || (node.is_file() && node.size <= fork_merge_bytes);
  };
  const Place place = rules_.classify(comparison_.host.name(change.path));
  return change.objection.empty() && fits(change.ours) && fits(change.theirs) &&
         place.is_ordinary() && place.writable && !place.hidden && !place.in_git;
}

bool WorkTree::has_conflicts() const {
  return std::ranges::any_of(changes(), [](const auto& entry) { return entry.second->conflict; });
}

bool WorkTree::follow_rename(const std::string& name, const TreeEntry& ours,
                             const TreeEntry& theirs, std::vector<Change>& targets) const {
  const std::string path = path_of(name);
  const Node own = comparison_.upper.at(path);
  const Node host = comparison_.host.at(path);
  const Change target{path, own ? own : host, host};
  targets.push_back(target);
  return target.ours.is_file() && can_merge(target) &&
         is_entry(comparison_.upper, path, own, ours) &&
         is_entry(comparison_.host, path, host, theirs);
}

void WorkTree::merge(const ScratchRepository& git, const std::string& base, const std::string& ours,
                     const std::string& theirs) {
  if (base.empty() || ours.empty() || theirs.empty()) return;
  const TreeDiff by_host = git.diff(base, theirs);
  const TreeDiff tracked = has_conflicts() ? git.diff("", base) : TreeDiff();
  std::map<std::string, Change*> open;
  for (const auto& [name, change] : changes()) {
    // The fork sees the host's commits as changes to its files, and may have reset those.
    const auto committed = by_host.find(name);
    if (committed != by_host.end() &&
        is_entry(comparison_.upper, change->path, change->ours, committed->second.first)) {
      change->leave_out("the host has committed a newer one");
      change->summarised = true;
    } else if (change->conflict && tracked.contains(name) && can_merge(*change)) {
      open.emplace(name, change);
    }
  }
  if (open.empty()) return;

  Draft own(git, "refs/ours", base, ours);
  Draft host(git, "refs/theirs", base, theirs);
  for (const auto& [name, change] : open) {
    own.put(name, comparison_.upper, change->path, change->ours);
    host.put(name, comparison_.host, change->path, change->theirs);
  }
  git.ask({"fast-import", "--quiet"}, own.text + '\n' + host.text);
  const TreeMerge merge = git.merge("refs/theirs", "refs/ours", false);
  if (merge.tree.empty()) return;
  const TreeDiff for_host = git.diff("refs/theirs", merge.tree);

  // A file that one side has renamed gets the other's changes under its new name.
  std::vector<Change> targets;
  bool follows_renames = merge.clean;
  for (const auto& [name, entries] : git.diff("refs/ours", merge.tree)) {
    const auto other = for_host.find(name);
    if (!follows_renames || other == for_host.end() || tracked.contains(name)) continue;
    follows_renames = follow_rename(name, entries.first, other->second.first, targets);
    if (follows_renames) take(targets.back(), entries.second, git.blob(entries.second.id));
  }
  for (const auto& [name, change] : open) {
    const bool on_both = change->ours && change->theirs;
    if (on_both ? merge.conflicts.contains(name) : !follows_renames) continue;
    const auto result = for_host.find(name);
    if (result == for_host.end()) {
      change->leave_out("the host has the change");
      change->summarised = true;
    } else if (const TreeEntry& entry = result->second.second; change->ours && entry.mode != 0) {
      take(*change, entry, git.blob(entry.id));
    } else if (change->is_deletion() && entry.mode == 0) {
      change->conflict = false;
    }
  }
  std::vector<Change>& all = comparison_.changes;
  for (Change& target : targets) {
    if (!follows_renames) break;
    const auto known = std::ranges::find(all, target.path, &Change::path);
    (known != all.end() ? *known : all.emplace_back()) = std::move(target);
  }
}

void WorkTree::leave_to_branch(const TreeDiff& committed, const std::string& branch) {
  for (const auto& [name, change] : changes()) {
    const auto entries = committed.find(name);
    if (entries == committed.end()) continue;
    if (std::exchange(change->merged, std::nullopt))
      change->ours = comparison_.upper.at(change->path);
    if (is_entry(comparison_.upper, change->path, change->ours, entries->second.second)) {
      change->leave_out("it is committed on " + branch);
    } else if (!change->redundant) {
      change->conflict = true;
      change->on_top_of = branch;
    }
  }
}

}  // namespace devbox::workspace::fork
