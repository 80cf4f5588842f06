#include "workspace/undo/steps.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <span>

#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/status.hpp"
#include "workspace/git/query.hpp"
#include "workspace/undo/copy.hpp"
#include "workspace/undo/paths.hpp"
#include "workspace/undo/repository_use.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;

sys::Descriptor open_place(const Path& path) {
  return sys::open_at(AT_FDCWD, path, O_PATH | O_NOFOLLOW, sys::Links::refuse);
}

bool start_alike(const Path& first, const Path& second, std::uint64_t size) {
  return size == 0 || starts_alike(open_to_read(open_place(first).get()).get(),
                                   open_to_read(open_place(second).get()).get(), size);
}

/// Whether git has been used if this file has changed. An editor fetches all the time.
bool tells_of_use(std::string_view path) {
  const std::string_view rest = within_git(path);
  return is_git_index(path) || rest.find("/refs/heads/") != rest.npos ||
         (rest.ends_with("/HEAD") && !is_git_ref(path)) || rest.ends_with("/refs/stash") ||
         rest.ends_with("/tables.list");
}

constexpr std::array<std::string_view, 2> sqlite_endings{"-wal", "-journal"};

class Finder {
 public:
  Finder(const RunRecord& record, RestoredTimes& times, const StepOptions& options)
      : record_(record), times_(times), options_(options), steps_(record.changes().size()) {}

  std::vector<Step> find() {
    choose();
    note_moved_stamps();
    for (const PathChange& change : record_.touched()) {
      if (!is_git_object(change.path)) times_.add(change.after, change.before.modified);
    }
    for (const PathChange& change : record_.changes()) {
      if (is_open(change)) look_at(change);
    }
    for (const PathChange& change : record_.changes()) {
      if (is_open(change)) judge(change);
    }
    keep_databases_whole();
    keep_repositories_whole();
    keep_pointers();
    follow_obstacles();
    return collect();
  }

 private:
  struct Pending {
    Step step{};
    bool open = false;  ///< It is chosen, and not yet known to be as it was.
    bool is_kept = false;
  };

  Pending& at(const PathChange& change) { return steps_[&change - record_.changes().data()]; }
  bool is_open(const PathChange& change) { return at(change).open; }
  bool is_blocked(const PathChange& change) {
    return is_open(change) && at(change).step.obstacle != Obstacle::none;
  }
  bool goes_ahead(const PathChange& change) { return is_open(change) && !is_blocked(change); }
  void block(const PathChange& change, Obstacle obstacle) {
    if (goes_ahead(change)) at(change).step.obstacle = obstacle;
  }
  /// The changes below `directory`.
  std::span<const PathChange> below(std::string_view directory) const {
    const auto from = [&](char next) {
      return std::ranges::lower_bound(record_.changes(), std::string(directory) + next, {},
                                      &PathChange::path);
    };
    return {from('/'), from('/' + 1)};
  }

  void choose() {
    const auto is_named = [&](const PathChange& change) {
      return options_.paths.empty() || sys::is_within_any(change.shown(), options_.paths);
    };
    for (const PathChange& change : record_.changes()) {
      const PathChange* moved = change.now_at;
      if (!is_named(change) && (moved == nullptr || !is_named(*moved))) continue;
      at(change).open = true;
      if (moved != nullptr) at(*moved).open = true;
    }
    // The directories that they need come back with them.
    for (const PathChange& change : std::views::reverse(record_.changes())) {
      if (!is_open(change) || !change.before.exists()) continue;
      if (const PathChange* parent = record_.find(parent_of(change.path))) at(*parent).open = true;
    }
  }

  void look_at(const PathChange& change) {
    Pending& pending = at(change);
    pending.step = {&change, stamp_at(change.path)};
    // The run has taken away the right to look, and undo gives it back.
    if (!pending.step.found.exists() && errno == EACCES) pending.step.found = change.after;
    struct statx status{};
    pending.is_kept =
        change.before.size > 0 && look(AT_FDCWD, record_.kept(change.old_file).c_str(), status);
  }

  /// An undo that was killed may have cleared the path, or set a mode or a time back.
  bool is_as_left(const PathChange& change) {
    const Stamp& found = at(change).step.found;
    const Stamp& after = change.after;
    if (change.shared) return false;
    if (found.is_directory() && after.is_directory())
      return (found.mode | S_IRWXU) == (after.mode | S_IRWXU);
    if (change.before.is_directory() != after.is_directory() && !found.exists()) return true;
    if (change.before.is_directory() && found.mode == (S_IFDIR | S_IRWXU)) return true;
    if (!found.is_file() || !after.is_file()) return found == after;
    const Stamp* old = moved_stamps_.contains(&change) ? moved_stamps_[&change] : &after;
    return found.size == after.size && (found.mode == after.mode || found.mode == old->mode) &&
           (times_.stands_for(found, after.modified) || times_.stands_for(found, old->modified));
  }

  /// git on the host has only renewed what the index caches.
  bool is_refreshed_index(const PathChange& change) {
    if (!is_git_index(change.path)) return false;
    const Path last = record_.directory() / last_index_name(change.new_file);
    return stamp_at(last).exists() && lists_the_same(change, last);
  }

  bool lists_the_same(const PathChange& index, const Path& other) {
    const Path common = git_directory_of(index.path);
    return at(index).step.found.is_file() &&
           git::have_same_entries({{}, parent_of(index.path), common}, options_.writable,
                                  index.path, other);
  }

  /// The change at whose path the old content still is.
  const PathChange* source_of(const PathChange& change) {
    return at(change).is_kept || change.overwritten ? nullptr : change.now_at;
  }

  /// For a file of the old size. Only where that content is nowhere else does the time decide.
  bool has_old_content(const PathChange& change) {
    const Stamp& before = change.before;
    if (at(change).is_kept || before.size == 0)
      return start_alike(change.path, record_.kept(change.old_file), before.size);
    const PathChange* source = source_of(change);
    if (source != nullptr && at(*source).step.found.is_file())
      return is_as_left(*source) && start_alike(change.path, source->path, before.size);
    return times_.stands_for(at(change).step.found, before.modified);
  }

  bool is_as_before(const PathChange& change) {
    const Stamp& found = at(change).step.found;
    const Stamp& before = change.before;
    // Someone has made the directory again, with a mode of their own.
    if (before.is_directory() && found.is_directory() && !is_as_left(change)) return true;
    if (!before.is_file() || !found.is_file()) return found == before;
    if (found.mode == before.mode && found.size == before.size) {
      // A time proves nothing if the run's own version has it too.
      if (found == before && change.after != before) return true;
      if (has_old_content(change)) {
        times_.add(found, before.modified);
        return true;
      }
    }
    return at(change).is_kept && is_git_index(change.path) &&
           lists_the_same(change, record_.kept(change.old_file));
  }

  void judge(const PathChange& change) {
    const bool is_free = options_.force && change.subject.empty();
    const bool is_untouched = is_as_left(change) || is_refreshed_index(change);
    // A socket is its server's to make, and a held change that was decided is over.
    if (is_as_before(change) || S_ISSOCK(change.before.mode) ||
        (!is_untouched && !change.subject.empty())) {
      at(change).open = false;
    } else if (!is_untouched && !is_free) {
      block(change, Obstacle::changed_since);
    } else if (change.before.size > 0 && !at(change).is_kept) {
      const PathChange* source = source_of(change);
      const Stamp found = source != nullptr ? at(*source).step.found : Stamp();
      if (!found.is_file()) {
        block(change, source != nullptr ? Obstacle::moved_file_changed : Obstacle::not_kept);
      } else if (!is_as_left(*source) && (!is_free || found.size < change.before.size)) {
        block(change, Obstacle::moved_file_changed);
      }
    }
  }

  void note_moved_stamps() {
    for (const PathChange& change : record_.changes()) {
      if (change.now_at != nullptr && !change.overwritten)
        moved_stamps_[change.now_at] = &change.before;
    }
  }

  /// A database's files are restored together or not at all.
  void keep_databases_whole() {
    if (options_.force) return;
    for (const PathChange& change : record_.changes()) {
      if (!is_open(change)) continue;
      if (change.path.ends_with("/global/pg_control") && is_blocked(change)) {
        for (const PathChange& each : below(parent_of(parent_of(change.path))))
          block(each, Obstacle::database_used);
      }
      if (!at(change).step.found.is_file() || !change.overwritten || !is_sqlite(change.path))
        continue;
      std::vector<const PathChange*> parts{&change};
      bool is_used = is_blocked(change);
      for (const std::string_view ending : sqlite_endings) {
        const std::string path = change.path + std::string(ending);
        const PathChange* part = record_.find(path);
        if (part != nullptr) parts.push_back(part);
        is_used = is_used || (part != nullptr ? is_blocked(*part) : stamp_at(path).size > 0);
      }
      for (const PathChange* part : parts) {
        if (is_used) block(*part, Obstacle::database_used);
      }
    }
  }

  static bool is_sqlite(const Path& path) {
    static const sys::Descriptor magic = sys::memory_file("SQLite format 3");
    const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::refuse);
    return starts_alike(file.get(), magic.get(), std::string_view("SQLite format 3").size());
  }

  /// Later commits may need any object, and any new state of a repository that has been used since.
  void keep_repositories_whole() {
    std::set<std::string_view> repositories;
    for (const PathChange& change : record_.changes()) {
      const std::string_view directory = git_directory_of(change.path);
      if (is_open(change) && !directory.empty()) repositories.insert(directory);
    }
    for (const std::string_view directory : repositories) {
      const PathChange* own = record_.find(directory);
      const bool is_new = own != nullptr && !own->before.exists() && is_open(*own);
      if (is_new) block_full_directories(below(directory));
      if (is_new) block_full_directories({own, 1});
      const bool is_used =
          !options_.force &&
          (block_overtaken(directory) || std::ranges::any_of(below(directory), [&](auto& change) {
             return is_blocked(change) &&
                    (is_new || (tells_of_use(change.path) &&
                                at(change).step.obstacle == Obstacle::changed_since));
           }));
      const bool stays = is_new && (is_used || is_blocked(*own));
      for (const PathChange& change : below(directory)) {
        if (!is_new && is_git_object(change.path) && !change.before.exists()) {
          at(change).open = false;
        } else if (stays || (is_used && at(change).step.found.exists())) {
          block(change, Obstacle::repository_used);
        }
      }
    }
  }

  /// Returns whether there were any.
  bool block_overtaken(std::string_view directory) {
    std::vector<const PathChange*> going;
    for (const PathChange& change : below(directory)) {
      if (goes_ahead(change)) going.push_back(&change);
    }
    const auto overtaken = find_overtaken(record_, directory, going);
    for (const PathChange* change : overtaken) block(*change, Obstacle::repository_used);
    return !overtaken.empty();
  }

  /// A linked work tree or a submodule whose state stays needs its `.git` file.
  void keep_pointers() {
    for (const PathChange& change : record_.changes()) {
      const PathChange* head = head_behind(record_, change);
      if (head != nullptr && is_blocked(*head)) block(change, Obstacle::repository_used);
    }
  }

  void block_full_directories(std::span<const PathChange> changes) {
    for (const PathChange& change : std::views::reverse(changes)) {
      if (!goes_ahead(change) || !at(change).step.found.is_directory() ||
          change.before.is_directory())
        continue;
      const sys::Descriptor listing = open_listing(AT_FDCWD, change.path);
      for_each_entry(listing.get(), [&](const DirectoryEntry& entry) {
        const PathChange* inner = record_.find((change.path + '/').append(entry.name));
        if (inner == nullptr || !goes_ahead(*inner)) block(change, Obstacle::not_empty);
      });
    }
  }

  void follow_obstacles() {
    for (const PathChange& change : record_.changes()) {
      const PathChange* parent = record_.find(parent_of(change.path));
      if (parent != nullptr && is_blocked(*parent) && !at(*parent).step.found.is_directory() &&
          at(*parent).step.found.exists())
        block(change, Obstacle::parent_stays);
    }
    for (const PathChange& change : record_.changes()) {
      const PathChange* source = is_blocked(change) ? source_of(change) : nullptr;
      if (source != nullptr && !source->before.exists()) block(*source, Obstacle::only_copy);
    }
    block_full_directories(record_.changes());
  }

  std::vector<Step> collect() {
    std::vector<Step> steps;
    for (const PathChange& change : record_.changes()) {
      if (!is_open(change)) continue;
      if (change.before.size > 0) at(change).step.source = source_of(change);
      steps.push_back(std::move(at(change).step));
    }
    return steps;
  }

  const RunRecord& record_;
  RestoredTimes& times_;
  const StepOptions& options_;
  std::vector<Pending> steps_;
  /// What the file at a path looked like before the run, if it has its old content.
  std::map<const PathChange*, const Stamp*> moved_stamps_;
};

}  // namespace

Stamp stamp_at(const Path& path) {
  const sys::Descriptor place = open_place(path);
  struct statx status{};
  return place && look(place.get(), "", status) ? Stamp::of(place.get(), "", status) : Stamp();
}

std::vector<Step> find_steps(const RunRecord& record, RestoredTimes& times,
                             const StepOptions& options) {
  return Finder(record, times, options).find();
}

}  // namespace devbox::workspace::undo
