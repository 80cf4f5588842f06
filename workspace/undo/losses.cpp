#include "workspace/undo/losses.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "workspace/gate/snapshot.hpp"
#include "workspace/gate/summary.hpp"
#include "workspace/git/old_objects.hpp"
#include "workspace/undo/journal.hpp"
#include "workspace/undo/paths.hpp"
#include "workspace/undo/store.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;

/// Past these, the end of a run does not wait to see what git has. The rest counts as not in git.
constexpr std::size_t most_compared_bytes = 64 << 20;
constexpr std::size_t most_compared_files = 5000;

/// Says whether the project's repository has a file's content.
class Committed {
 public:
  explicit Committed(const Plan& plan) : plan_(plan) {}

  bool has(const Path& path) { return test(path, false); }
  /// The same but for what a sandbox has added, such as its own edit.
  bool had(const Path& path) { return test(path, true); }

 private:
  bool test(const Path& path, bool from_user) {
    if (files_ == 0) {
      if (const auto repository = git::find_repository(plan_.locations.project))
        objects_.emplace(*repository, std::chrono::nanoseconds::max(),
                         &added_.emplace(plan_.locations));
    }
    if (++files_ > most_compared_files || !objects_) return false;
    const Snapshot file = Snapshot::of(path, most_compared_bytes - bytes_);
    if (!file.is_file() || !file.whole) return false;
    bytes_ += file.content.size();
    return from_user ? objects_->has_blob(file.content) : objects_->stores_blob(file.content);
  }

  const Plan& plan_;
  std::optional<git::AddedObjects> added_;
  std::optional<git::OldObjects> objects_;
  std::size_t files_ = 0;
  std::size_t bytes_ = 0;
};

/// What the removal of one of git's files means. A ref's log goes only when the ref does.
std::string lost_with(const PathChange& change, const config::Locations& locations) {
  constexpr std::string_view branches = "/logs/refs/heads/";
  const std::string_view rest = within_git(change.path);
  if (rest == "/HEAD") return short_name(git_directory_of(change.path), locations);
  if (rest == "/logs/refs/stash") return "the stash";
  return rest.starts_with(branches) ? "branch " + std::string(rest.substr(branches.size())) : "";
}

/// The outermost directory that went with the file, or null.
const PathChange* removed_around(const RunRecord& record, std::string_view path) {
  const PathChange* outermost = nullptr;
  for (;;) {
    path = path.substr(0, path.rfind('/'));
    const PathChange* parent = record.find(path);
    if (parent == nullptr || parent->after.exists() || parent->now_at != nullptr) return outermost;
    outermost = parent;
  }
}

struct Losses {
  std::vector<std::string> removed;
  std::vector<std::string> emptied;
  std::vector<std::string> reverted;
  std::size_t not_kept = 0;
};

Losses find_losses(const RunRecord& record, const Plan& plan) {
  Losses losses;
  std::vector<std::string> files;
  Committed committed(plan);
  std::string_view lost_repository;
  for (const PathChange& change : record.changes()) {
    if (!change.overwritten || !change.subject.empty()) continue;
    const Path kept = record.kept(change.old_file);
    if (!Snapshot::glance(kept).exists()) {
      ++losses.not_kept;
    } else if (const std::string_view directory = git_directory_of(change.path);
               !directory.empty()) {
      if (change.after.exists() || change.now_at != nullptr || directory == lost_repository)
        continue;
      // `git refs migrate` moves the logs there.
      const PathChange* tables = record.find(std::string(directory) + "/reftable/tables.list");
      if (tables != nullptr && !tables->before.exists() && within_git(change.path) != "/HEAD")
        continue;
      if (std::string name = lost_with(change, plan.locations); !name.empty())
        losses.removed.push_back(std::move(name));
      if (within_git(change.path) == "/HEAD") lost_repository = directory;
    } else if (!change.after.is_file()) {
      const PathChange* around = removed_around(record, change.path);
      std::string name = around != nullptr ? short_name(around->path, plan.locations) + '/'
                                           : short_name(change.path, plan.locations);
      if (change.now_at == nullptr && (files.empty() || files.back() != name) &&
          !committed.has(kept))
        files.push_back(std::move(name));
    } else if (change.after.size == 0) {
      if (!committed.has(kept)) losses.emptied.push_back(short_name(change.path, plan.locations));
    } else if (committed.had(change.path) && !committed.has(kept)) {
      // An edit builds on the user's work. A checkout throws it away.
      losses.reverted.push_back(short_name(change.path, plan.locations));
    }
  }
  std::ranges::move(files, std::back_inserter(losses.removed));
  return losses;
}

}  // namespace

std::string cannot_keep_line(const Plan& plan, const Path& path, int error) {
  const std::string cause = error != EFBIG ? std::strerror(error)
                            : path.empty() ? "it has changed too many files"
                                           : "it is past undo.max_size";
  if (path.empty()) return "undo can keep no more of this run: " + cause;
  return fmt::format("undo cannot keep the old {}: {}", short_name(path, plan.locations), cause);
}

std::vector<std::string> conclude_run(const Plan& plan) try {
  const Path store = store_of(plan.state);
  const Path directory = store / plan.run;
  if (plan.direct && plan.is_writable(plan.locations.project) && !runs_in(store).empty()) {
    // Or `devbox undo` would take an earlier run for the last.
    JournalWriter(directory, {Author::Kind::direct, plan.program}).flush();
  }
  prune(store, plan.undo, plan.run);
  if (!Snapshot::glance(directory).exists()) return {};
  const Losses losses = find_losses(RunRecord(directory), plan);
  std::vector<std::string> parts;
  if (!losses.removed.empty()) parts.push_back("removed " + short_list(losses.removed));
  if (!losses.emptied.empty()) parts.push_back("emptied " + short_list(losses.emptied));
  if (!losses.reverted.empty())
    parts.push_back("discarded uncommitted changes to " + short_list(losses.reverted));
  std::vector<std::string> lines;
  if (!parts.empty()) {
    // A run that began later would be taken for the last.
    const std::vector<Path> runs = runs_in(store);
    const bool is_last = !runs.empty() && runs.front() == directory;
    lines.push_back(fmt::format("the run {}; to restore: devbox undo{}", fmt::join(parts, ", and "),
                                is_last ? "" : " --run " + plan.run));
  }
  if (losses.not_kept > config::limits::undo_notices) {
    lines.push_back(fmt::format("undo could not keep {} old files; to list them: devbox changes",
                                losses.not_kept));
  }
  return lines;
} catch (const std::runtime_error& error) {
  return {std::string("cannot look after the undo store: ") + error.what()};
}

}  // namespace devbox::workspace::undo
