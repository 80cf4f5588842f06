#include "cli/changes/run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/json_text.hpp"
#include "cli/patch.hpp"
#include "runtime/files/gate_services.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/summary.hpp"
#include "workspace/git/vetting.hpp"
#include "workspace/rules/agent_settings.hpp"
#include "workspace/rules/rules.hpp"
#include "workspace/rules/secret_text.hpp"
#include "workspace/undo/paths.hpp"

namespace devbox::cli {
namespace {

namespace undo = workspace::undo;
using sys::Path;
using undo::Obstacle;
using undo::PathChange;
using Kind = RunReview::Row::Kind;

bool is_renamed(const PathChange& change) {
  return change.now_at != nullptr && change.now_at != &change && !change.after.exists();
}

bool is_edited_too(const PathChange& renamed) {
  const undo::Stamp& now = renamed.now_at->after;
  return renamed.overwritten || now.size != renamed.before.size || now.mode != renamed.before.mode;
}

Kind kind_of(const PathChange& change) {
  if (!change.subject.empty()) return Kind::held;
  if (is_renamed(change)) return Kind::renamed;
  return !change.after.exists()   ? Kind::removed
         : change.before.exists() ? Kind::changed
                                  : Kind::added;
}

/// `git status` alone writes the index.
bool has_changed_any(const Path& directory, const std::vector<Path>& paths) {
  const undo::RunRecord record(directory);
  return std::ranges::any_of(record.changes(), [&](const PathChange& change) {
    return paths.empty() ? !undo::is_git_index(change.path)
                         : sys::is_within_any(change.shown(), paths);
  });
}

/// Without the credentials that a sandbox's change has left in place.
workspace::Snapshot as_shown(workspace::Snapshot file, const workspace::Place& place) {
  if (file.is_file() && file.whole && place.guard == workspace::Guard::git_config)
    file.content = workspace::git::shown_config(file.content);
  if (file.is_file() && file.whole && place.secret == workspace::Secret::agent_settings)
    file.content = workspace::settings_without_secrets(file.content);
  if (workspace::is_private_key(file.content)) file.content = "(a private key)\n";
  if (file.whole) file.size = file.content.size();
  return file;
}

}  // namespace

std::vector<Path> resolve_paths(const std::vector<std::string>& words,
                                const config::Locations& locations) {
  std::vector<Path> paths;
  for (const std::string& word : words) {
    const Path path = config::expand_path(word, locations.real_home, locations.directory);
    paths.push_back(sys::ResolvedPath::of(path.parent_path()).end / path.filename());
  }
  return paths;
}

Path undo_store(const config::Locations& locations) {
  return undo::store_of(sys::ResolvedPath::of(locations.project_state).end);
}

std::optional<Path> find_run(const config::Locations& locations, const std::string& run,
                             const std::vector<Path>& paths) {
  std::vector<Path> runs = undo::runs_in(undo_store(locations));
  if (run.empty() || run == "last") {
    const auto last = std::ranges::find_if(runs, [&](const Path& directory) {
      const undo::Author::Kind kind = undo::RunRecord::author_of(directory).kind;
      return kind == undo::Author::Kind::run ? has_changed_any(directory, paths)
                                             : kind == undo::Author::Kind::direct;
    });
    return last == runs.end() ? std::nullopt : std::optional(*last);
  }
  std::erase_if(runs, [&](const Path& directory) {
    const std::string id = directory.filename();
    return !id.starts_with(run) && !id.ends_with(run);
  });
  if (runs.size() > 1) {
    throw sys::Error(fmt::format("{} could mean {} runs, such as {} and {}", run, runs.size(),
                                 runs[0].filename().native(), runs[1].filename().native()),
                     "give more of the id");
  }
  return runs.empty() ? std::nullopt : std::optional(runs[0]);
}

std::string run_title(const Path& directory) {
  const undo::Author author = undo::RunRecord::author_of(directory);
  return fmt::format("{} ({}{}{})", directory.filename().native(),
                     author.kind == undo::Author::Kind::undo ? "undo of " : "", author.title,
                     author.kind == undo::Author::Kind::direct ? ", with --direct" : "");
}

std::vector<std::string> top_names(const undo::RunRecord& record,
                                   const config::Locations& locations) {
  const std::string project = locations.project.native() + '/';
  std::set<std::string_view> tops;
  for (const PathChange& change : record.changes()) {
    const std::string_view path = change.shown();
    if (undo::is_git_index(path)) continue;
    tops.insert(path.substr(
        0, path.starts_with(project) ? path.find('/', project.size()) : path.rfind('/')));
  }
  std::vector<std::string> names;
  names.reserve(tops.size());
  for (const std::string_view top : tops) names.push_back(workspace::short_name(top, locations));
  return names;
}

RunReview::RunReview(const config::Locations& locations, const Path& directory,
                     std::vector<Path> paths, bool force)
    : locations_(locations),
      paths_(std::move(paths)),
      record_(directory),
      times_(directory.parent_path()),
      steps_(undo::find_steps(record_, times_,
                              {paths_, force, {locations.project, locations.state}})) {
  for (const undo::Step& step : steps_) {
    if (is_renamed(*step.change)) rename_targets_.insert(step.change->now_at);
  }
}

std::string RunReview::name_of(std::string_view path) const {
  return workspace::short_name(path, locations_);
}

bool RunReview::is_rename_target(const undo::Step& step) const {
  return !step.change->before.exists() && rename_targets_.contains(step.change);
}

std::vector<RunReview::Row> RunReview::rows() const {
  std::vector<Row> rows;
  // The row that stands for what lies below a directory.
  std::map<std::pair<std::string_view, Obstacle>, std::size_t> groups;
  for (const undo::Step& step : steps_) {
    const PathChange& change = *step.change;
    const std::string_view path = change.shown();
    const Kind kind = kind_of(change);
    if (is_rename_target(step) && step.obstacle != Obstacle::changed_since) continue;
    const bool is_directory = (kind == Kind::added ? change.after : change.before).is_directory();
    std::string_view git = kind == Kind::held ? "" : undo::git_directory_of(path);
    if (!paths_.empty() && !sys::is_within_any(git, paths_)) git = {};
    auto group = groups.find({git.empty() ? path.substr(0, path.rfind('/')) : git, step.obstacle});
    if (!git.empty() && group == groups.end()) {
      group = groups.emplace(std::pair(git, step.obstacle), rows.size()).first;
      rows.push_back({kind, name_of(git) + '/', {}, 0, step.obstacle});
    }
    if (group != groups.end()) {
      Row& row = rows[group->second];
      if (!git.empty() && row.kind != kind) row.kind = Kind::changed;
      if (!git.empty() || (row.kind == kind && (kind != Kind::renamed || !is_edited_too(change)))) {
        if (is_directory) groups.emplace(std::pair(path, step.obstacle), group->second);
        row.files += is_directory ? 0 : 1;
        continue;
      }
    }
    const char* ending = is_directory ? "/" : "";
    if (is_directory && kind != Kind::changed && std::ranges::count(paths_, Path(path)) == 0)
      groups.emplace(std::pair(path, step.obstacle), rows.size());
    rows.push_back({kind, name_of(path) + ending,
                    kind == Kind::renamed ? name_of(change.now_at->path) + ending : "", 0,
                    step.obstacle});
  }
  return rows;
}

void RunReview::print_json() const {
  for (const undo::Step& step : steps_) {
    const PathChange& change = *step.change;
    const Kind kind = kind_of(change);
    if (kind == Kind::held || is_rename_target(step)) continue;
    std::string line;
    audit::JsonObject object(line);
    object.text("path", kind == Kind::renamed ? change.now_at->path : change.path);
    object.text("change", to_text(kind));
    if (kind == Kind::renamed) object.text("from", change.path);
    const bool is_free = step.obstacle == Obstacle::none;
    object.text("state", is_free ? "undoable" : "not_undoable");
    is_free ? object.null("reason") : object.text("reason", to_text(step.obstacle));
    object.null("profile").text("run", record_.run()).close_line();
    fmt::print("{}", line);
  }
}

void RunReview::print_diff(const workspace::Differ& differ) const {
  using workspace::Snapshot;
  constexpr std::size_t limit = config::limits::diff_bytes;
  const runtime::ReviewPlan review(locations_, "default");
  const workspace::Rules rules(review.plan);
  const auto may_be_secret = [&](const Path& path) {
    const workspace::Place place = rules.classify(path);
    return place.secret != workspace::Secret::none || place.hidden;
  };
  for (const undo::Step& step : steps_) {
    const PathChange& change = *step.change;
    const Kind kind = kind_of(change);
    const std::string_view git = undo::git_directory_of(change.path);
    const bool is_named = std::ranges::count(paths_, Path(change.path)) > 0;
    if (kind == Kind::held || is_rename_target(step) || (!git.empty() && !is_named)) continue;
    Snapshot before{change.before.is_directory() ? 0 : change.before.mode, change.before.text};
    if (change.before.size > 0) {
      const Path source =
          step.source != nullptr ? Path(step.source->path) : record_.kept(change.old_file);
      const Snapshot old = Snapshot::of(source, limit);
      before.whole = old.is_file() && old.whole && old.size >= change.before.size;
      before.content = old.content.substr(0, change.before.size);
      before.size = change.before.size;
    }
    const std::string& path = kind == Kind::renamed ? change.now_at->path : change.path;
    Snapshot after = kind == Kind::removed ? Snapshot() : Snapshot::of(path, limit);
    if (after.is_directory()) after = {};
    if (!before.exists() && !after.exists()) continue;
    const workspace::Place place = rules.classify(path);
    // The sandbox was shown what it wrote or replaced, but not what the user has put there since.
    const bool is_masked =
        step.obstacle != Obstacle::none &&
        (may_be_secret(path) || (step.source != nullptr && may_be_secret(step.source->path)));
    std::string patch =
        is_masked ? differ.head(name_of(path), before.mode, after.mode) + "The content is masked\n"
                  : differ.text(name_of(path), as_shown(before, place), as_shown(after, place));
    if (step.obstacle != Obstacle::none) print_patch(fmt::format("# {}\n", to_text(step.obstacle)));
    if (kind == Kind::renamed) {
      const std::string from = sys::printable(name_of(change.path));
      const std::string to = sys::printable(name_of(path));
      if (const std::size_t at = patch.find("\n--- a/"); at != std::string::npos)
        patch.replace(at, patch.find('\n', at + 1) - at, "\n--- a/" + from);
      patch.replace(
          0, patch.find('\n'),
          fmt::format("diff --git a/{0} b/{1}\nrename from {0}\nrename to {1}", from, to));
    }
    print_patch(patch);
  }
}

std::vector<std::string> RunReview::omissions() const {
  std::vector<std::string> names;
  for (const Path& directory : record_.left_out()) {
    const auto concerns = [&](const Path& path) {
      return sys::is_within(path, directory) || sys::is_within(directory, path);
    };
    if (paths_.empty() || std::ranges::any_of(paths_, concerns))
      names.push_back(name_of(directory.native()) + '/');
  }
  std::vector<std::string> lines;
  if (!names.empty())
    lines.push_back("dependency and build directories are left out: " +
                    workspace::short_list(names));
  if (record_.is_cut()) lines.emplace_back("the run's later changes were not recorded");
  if (record_.author().kind == undo::Author::Kind::direct)
    lines.emplace_back("a run with --direct is not recorded");
  return lines;
}

const char* to_text(Kind kind) {
  constexpr std::array names{"added", "changed", "removed", "renamed", "held"};
  return names.at(static_cast<std::size_t>(kind));
}

const char* to_text(Obstacle obstacle) {
  switch (obstacle) {
    using enum Obstacle;
    case none: break;
    case changed_since: return "it has changed since";
    case not_kept: return "its old content could not be kept";
    case moved_file_changed: return "it has changed since, under its new name";
    case only_copy: return "it cannot go back to its old name";
    case not_empty: return "it has files that stay";
    case parent_stays: return "its directory cannot be restored";
    case repository_used: return "the repository has been used since";
    case database_used: return "the database has been used since";
  }
  return "";
}

std::string count_text(std::size_t files) {
  return files == 0 ? "" : fmt::format(" ({} file{})", files, files == 1 ? "" : "s");
}

}  // namespace devbox::cli
