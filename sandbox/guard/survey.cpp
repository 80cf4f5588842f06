#include "sandbox/guard/survey.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "sandbox/guard/names.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// Each landmark with the files below it, or none if it is the file. A final slash marks a
/// directory in which every file counts.
constexpr std::array<std::pair<std::string_view, std::string_view>, 13> work_tree_files = {{
    {".devbox.json", ""},
    {".envrc", ""},
    {".mcp.json", ""},
    {".exrc", ""},
    {".nvim.lua", ""},
    {".claude", "settings.json settings.local.json hooks/"},
    {".codex", "config.toml hooks.json"},
    {".cursor", "mcp.json hooks.json"},
    {".gemini", "settings.json"},
    {".jj", "repo/config.toml repo/config-id workspace-config.toml workspace-config-id"},
    {".vscode", "tasks.json launch.json settings.json mcp.json"},
    {".zed", "tasks.json debug.json settings.json"},
    {".idea", "runConfigurations/ watcherTasks.xml"},
}};

constexpr std::string_view workspace_ending = ".code-workspace";

class Surveyor {
 public:
  Surveyor(const Site& site, const Inspector& inspect) : site_(site), inspect_(inspect) {}

  void follow(const Path& landmark) {
    const std::string name = landmark.filename();
    if (sys::is_within_any(landmark, site_.files.records)) {
      result.probed.insert(landmark);
      inspect({landmark, Role::stray});
    } else if (name == ".git") {
      follow_marker(landmark);
    } else if (name == "HEAD") {
      follow_head(landmark.parent_path());
    } else if (site_.is_writable(landmark) && !is_dependency(landmark, site_.root_of(landmark))) {
      follow_work_tree_file(landmark, name);
    }
  }

  /// The user's own settings hold in every repository, and a project of dotfiles may contain them.
  void follow_user_settings() {
    for (const Path& file : site_.plan.user_git_files) add_file(file, Role::program);
    for (const git::Entry& entry : site_.plan.user_git) {
      if (entry.is_one_of("core.hookspath") && entry.value &&
          entry.value->find_first_of("/~") == 0) {
        add_directory(config::expand_path(*entry.value, site_.plan.locations.home, "/"));
      }
    }
  }

  /// git writes its logs and state through links, and the sandbox chooses some of that text.
  void add_links_in(const Path& directory, bool top) {
    constexpr auto written =
        std::to_array<std::string_view>({"info", "logs", "objects", "rebase-apply", "rebase-merge",
                                         "refs", "reftable", "rr-cache", "sequencer"});
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), last; entry != last;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (entry->is_symlink(error)) {
        // `git init` makes "tXXXXXX" for a moment, to see whether links work.
        const bool probe = top && name.size() == 7 && name[0] == 't';
        if (!probe && !sighted_.contains(entry->path())) inspect({entry->path(), Role::stray});
      } else if (entry->is_directory(error)) {
        // Loose objects are many, and are only ever created.
        const bool loose = name.size() == 2 && directory.filename() == "objects" &&
                           result.git_directories.contains(directory.parent_path());
        if (top ? std::ranges::find(written, name) != written.end() : !loose)
          add_links_in(entry->path(), false);
      }
    }
  }

  Survey result;

 private:
  Snapshot inspect(const Sighting& sighting) {
    sighted_.insert(sighting.path);
    return inspect_(sighting);
  }

  /// Where `path` leads, if anywhere, once each link on the way has passed inspection.
  std::optional<Path> reach(const Path& path, const Path& git_directory) {
    result.probed.insert(path);
    if (sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::refuse)) return path;
    sys::throw_if_shortage(errno, path.native());
    if (errno != ELOOP) return std::nullopt;
    const sys::ResolvedPath route = sys::ResolvedPath::of(path);
    for (const sys::ResolvedPath::Link& link : route.links) {
      if (!site_.is_writable(link.path)) continue;
      const Snapshot kept = inspect({link.path, Role::program, git_directory});
      if (!kept.is_link() || kept.content != link.text.native()) return std::nullopt;
    }
    result.probed.insert(route.end);
    return route.end;
  }

  Snapshot add_file(const Path& path, Role role, const Path& git_directory = {}) {
    const auto end = reach(path, git_directory);
    if (!end || site_.root_of(*end).empty()) return {};
    return inspect({*end, role, git_directory});
  }

  void add_directory(const Path& path, const Path& git_directory = {}) {
    const auto end = reach(path, git_directory);
    if (!end || !site_.is_writable(*end) || !result.listed.insert(*end).second) return;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(*end, error), last; entry != last;
         entry.increment(error)) {
      const Path& child = entry->path();
      if (child.extension() == ".sample" || child.filename() == ".git") continue;
      if (entry->is_symlink(error) || !entry->is_directory(error)) {
        add_file(child, Role::program, git_directory);
      } else if (!is_dependency(child, *end)) {
        add_directory(child, git_directory);
      }
    }
  }

  void follow_work_tree_file(const Path& landmark, std::string_view name) {
    if (name.ends_with(workspace_ending)) add_file(landmark, Role::program);
    for (const auto& [known, below] : work_tree_files) {
      if (known != name) continue;
      for (const std::string_view part : sys::split(below, ' ')) {
        if (part.ends_with('/')) {
          add_directory(landmark / part.substr(0, part.size() - 1));
        } else {
          add_file(part.empty() ? landmark : landmark / part, Role::program);
        }
      }
    }
  }

  /// What a `.git` or `commondir` file names.
  std::optional<Path> follow_pointer(const Path& path, const Path& git_directory) {
    const Snapshot pointer = add_file(path, Role::pointer, git_directory);
    if (!pointer.is_file()) return std::nullopt;
    const auto end = reach(path.parent_path() / git::pointer_text(pointer.content), {});
    return end ? std::optional(sys::ResolvedPath::of(*end).end) : std::nullopt;
  }

  void follow_marker(const Path& marker) {
    auto directory = reach(marker, {});
    if (directory && !S_ISDIR(Snapshot::glance(*directory).mode)) {
      directory = follow_pointer(marker, {});
    }
    if (directory) add_git_directory(*directory, marker.parent_path());
  }

  /// git takes any directory with these entries for a repository, whatever its name.
  void follow_head(const Path& directory) {
    const auto has = [&](const char* name) {
      result.probed.insert(directory / name);
      return Snapshot::glance(directory / name).exists();
    };
    if (has("commondir") || (has("objects") && has("refs")))
      add_git_directory(directory, directory);
  }

  /// Hooks run at the top of the work tree, so that is where a relative `core.hooksPath` starts.
  void add_git_directory(const Path& directory, const Path& work_tree) {
    if (site_.root_of(directory).empty()) return;
    const bool first = result.git_directories.insert(directory).second;
    if (!first && work_tree == directory) return;
    const Path common = follow_pointer(directory / "commondir", directory).value_or(directory);
    git::Config settings = site_.plan.user_git;
    add_config(common / "config", Role::git_config, common, settings);
    add_config(directory / "config.worktree", Role::git_config, directory, settings);
    for (const char* name : {"hooks", "remotes", "branches"}) add_directory(common / name, common);
    for (const char* name : {"rebase-merge/git-rebase-todo", "rebase-merge/strategy",
                             "sequencer/opts", "rebase-apply/apply-opt"}) {
      add_file(directory / name, Role::todo, directory);
    }
    for (const git::Entry& entry : settings) {
      if (!entry.value || entry.value->empty()) continue;
      if (entry.is_one_of("core.worktree")) reach(directory / *entry.value, directory);
      if (!entry.is_one_of("core.hookspath")) continue;
      const Path hooks = config::expand_path(*entry.value, site_.plan.locations.home, work_tree);
      // husky's hooks in "_" run the scripts of the same names beside it.
      add_directory(hooks.filename() == "_" ? hooks.parent_path() : hooks);
    }
  }

  void add_config(const Path& path, Role role, const Path& git_directory, git::Config& settings,
                  int level = 0) {
    constexpr int most_include_levels = 10;
    if (level > most_include_levels) return;
    const auto config = git::parse_config(add_file(path, role, git_directory).content);
    for (const git::Entry& entry : config.value_or(git::Config())) {
      settings.push_back(entry);
      if (!entry.is_one_of("include.path includeif.*.path") || !entry.value) continue;
      const Path included =
          config::expand_path(*entry.value, site_.plan.locations.home, path.parent_path());
      if (included != path) add_config(included, Role::program, {}, settings, level + 1);
    }
  }

  const Site& site_;
  const Inspector& inspect_;
  std::set<Path> sighted_;
};

}  // namespace

std::string_view landmark_name(std::string_view name) {
  if (name.ends_with(workspace_ending)) return name;
  if (sys::equals_ignoring_case(name, "HEAD")) return "HEAD";
  if (!name.starts_with('.')) return {};
  for (const auto& [known, below] : work_tree_files) {
    if (sys::equals_ignoring_case(name, known)) return known;
  }
  return sys::equals_ignoring_case(name, ".git") ? ".git" : "";
}

bool Survey::concerns(const Path& path) const {
  const auto next = probed.lower_bound(path);
  if ((next != probed.end() && sys::is_within(*next, path)) ||
      listed.contains(path.parent_path())) {
    return true;
  }
  const auto holds = [&](const Path& directory) { return sys::is_within(path, directory); };
  return std::ranges::any_of(git_directories, holds) && Snapshot::glance(path).is_link();
}

Survey take_survey(const Site& site, const std::set<Path>& landmarks, const Inspector& inspect) {
  Surveyor surveyor(site, inspect);
  surveyor.follow_user_settings();
  for (const Path& landmark : landmarks) surveyor.follow(landmark);
  for (const Path& directory : surveyor.result.git_directories) {
    if (site.is_writable(directory)) surveyor.add_links_in(directory, true);
  }
  return std::move(surveyor.result);
}

}  // namespace devbox::sandbox
