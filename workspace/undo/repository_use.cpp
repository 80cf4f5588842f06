#include "workspace/undo/repository_use.hpp"

#include <algorithm>
#include <map>

#include "config/limits.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/git/old_objects.hpp"
#include "workspace/undo/paths.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;

/// The path of the loose ref that the content of a `HEAD` names, or nothing.
std::string branch_of(const Snapshot& head, const Path& directory) {
  constexpr std::string_view start = "ref: ";
  if (!head.content.starts_with(start)) return {};
  return directory / sys::trim(std::string_view(head.content).substr(start.size()));
}

/// The paths that the packed refs would have as loose ones.
std::set<std::string> packed_paths(const Snapshot& packed, const Path& directory) {
  std::set<std::string> paths;
  for (const std::string_view line : sys::split(packed.content, '\n')) {
    if (const std::size_t at = line.find(" refs/"); at != line.npos)
      paths.insert(directory / line.substr(at + 1));
  }
  return paths;
}

/// The branches that were checked out without the run, each with the time of that.
std::map<std::string, std::chrono::nanoseconds> find_checkouts(const RunRecord& record,
                                                               const Path& directory) {
  std::vector<Path> places{directory};
  std::ranges::move(sys::children_of(directory / "worktrees"), std::back_inserter(places));
  std::map<std::string, std::chrono::nanoseconds> checkouts;
  for (const Path& place : places) {
    if (record.find((place / "HEAD").native()) != nullptr ||
        record.find((place / "logs/HEAD").native()) != nullptr)
      continue;
    const Snapshot head = Snapshot::of(place / "HEAD");
    checkouts[branch_of(head, directory)] = head.modified;
  }
  return checkouts;
}

/// Tells the refs whose old commit `git gc` has pruned since.
class PrunedRefs {
 public:
  PrunedRefs(const RunRecord& record, const Path& directory)
      : record_(record),
        directory_(directory),
        objects_({{}, directory, directory}, std::chrono::nanoseconds::max(), nullptr) {
    const std::string packs = directory / "objects/pack/";
    const auto& changes = record.changes();
    auto at = std::ranges::lower_bound(changes, packs, {}, &PathChange::path);
    for (; at != changes.end() && at->path.starts_with(packs); ++at)
      can_tell_ = can_tell_ && !at->before.exists();
    can_tell_ = can_tell_ && !Snapshot::glance(directory / "objects/info/alternates").exists();
  }

  /// `path` is that of a loose ref, or of its log.
  bool has(std::string_view path) const {
    std::string_view name = path.substr(directory_.native().size() + 1);
    if (name.starts_with("logs/")) name.remove_prefix(name.find('/') + 1);
    const PathChange* ref = record_.find((directory_ / name).native());
    if (!can_tell_ || !name.starts_with("refs/") || ref == nullptr) return false;
    const std::string id(sys::trim(Snapshot::of(record_.kept(ref->old_file)).content));
    if (id.size() <= 2 || id.find_first_not_of("0123456789abcdef") != id.npos) return false;
    const Path object = directory_ / "objects" / id.substr(0, 2) / id.substr(2);
    return record_.find(object.native()) == nullptr && !objects_.stores_loose(object);
  }

 private:
  const RunRecord& record_;
  const Path& directory_;
  git::OldObjects objects_;
  bool can_tell_ = true;  ///< Not if objects are borrowed, or in a pack that comes back.
};

}  // namespace

std::vector<const PathChange*> find_overtaken(const RunRecord& record, const Path& directory,
                                              const std::vector<const PathChange*>& changes) {
  const auto is_undone = [&](const Path& path) {
    return std::ranges::binary_search(changes, record.find(path.native()), std::less());
  };
  const Path packed_file = directory / "packed-refs";
  const bool unpacks = is_undone(packed_file);
  const Snapshot packed =
      Snapshot::of(unpacks ? record.kept(record.find(packed_file.native())->old_file) : packed_file,
                   config::limits::git_answer_bytes);
  const std::set<std::string> listed = packed_paths(packed, directory);
  const auto checkouts = find_checkouts(record, directory);
  const PrunedRefs pruned(record, directory);
  const auto will_exist = [&](const std::string& ref) {
    return listed.contains(ref) ||
           (is_undone(ref) ? record.find(ref)->before.exists() : Snapshot::glance(ref).exists());
  };
  const auto is_overtaken = [&](const PathChange& change) {
    const Path path = change.path;
    if (pruned.has(change.path)) return true;
    if (path == directory / "HEAD") {
      // Its branch has been deleted, unless it had no commit yet, and so no log.
      const std::string branch = branch_of(Snapshot::of(record.kept(change.old_file)), directory);
      const PathChange* log = record.find((directory / "logs/HEAD").native());
      return !branch.empty() && log != nullptr && log->before.exists() && !will_exist(branch);
    }
    if (change.after.exists()) {
      const auto checkout = checkouts.find(change.path);
      return checkout != checkouts.end() && checkout->second > change.after.modified;
    }
    // A loose ref would hide the value that has been packed since it went to the store.
    if (unpacks || !listed.contains(change.path)) return false;
    const Snapshot kept = Snapshot::glance(record.kept(change.old_file));
    return kept.exists() && packed.modified > kept.changed;
  };
  std::vector<const PathChange*> overtaken;
  for (const PathChange* change : changes) {
    if (!is_git_object(change->path) && is_overtaken(*change)) overtaken.push_back(change);
  }
  return overtaken;
}

const PathChange* head_behind(const RunRecord& record, const PathChange& pointer) {
  if (!pointer.path.ends_with("/.git") || pointer.before.exists()) return nullptr;
  const auto content = git::read_plain(pointer.path);
  if (!content) return nullptr;
  return record.find(
      (git::pointer_target(*content, Path(pointer.path).parent_path()) / "HEAD").native());
}

}  // namespace devbox::workspace::undo
