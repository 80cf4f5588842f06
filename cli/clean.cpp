#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "config/guess.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/proxy/package_cache.hpp"
#include "sandbox/containers/store.hpp"
#include "sandbox/files/caches.hpp"
#include "sandbox/image/cache.hpp"
#include "sandbox/vm/backend.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"
#include "workspace/gate/stray_links.hpp"

namespace devbox::cli {
namespace {

using sandbox::containers::Store;
using sandbox::containers::store_name;
using sys::Path;

/// But for the first, each is a directory of a project's state.
constexpr std::array<std::string_view, 9> kinds = {
    "caches", "logs", "homes", "forks", "held", "undo", "quarantine", "links", "containers"};

/// These belong to all projects.
constexpr std::array<std::string_view, 3> shared_kinds = {"images", "packages", "vm"};

struct Options {
  bool names(std::string_view kind) const { return std::ranges::count(kinds, kind) > 0; }

  std::vector<std::string> kinds;
  bool all = false;
  bool gone = false;
  bool dry_run = false;
  bool yes = false;
};

struct Project {
  config::Locations locations;
  bool gone;  ///< Its directory is missing, or is another by now.
};

std::vector<Project> find_projects(const config::Locations& here, const Options& options) {
  if (!options.all && !options.gone) return {{here, false}};
  std::vector<Project> projects;
  for (const Path& state : sys::children_of(here.state / "projects")) {
    Project project{here, false};
    project.locations.project_state = state;
    project.locations.project =
        sys::read_file(state / "project", PATH_MAX, sys::Links::follow).value_or("");
    project.gone = config::find_project_state(here.state, project.locations.project) != state;
    if (project.gone || !options.gone) projects.push_back(std::move(project));
  }
  std::ranges::sort(projects, {}, [](const Project& project) { return project.locations.project; });
  return projects;
}

std::vector<Path> paths_of(const Project& project, std::string_view kind) {
  const Path state = sys::ResolvedPath::of(project.locations.project_state).end;
  if (kind != "caches") return {state / kind};
  std::vector<Path> paths{state / "downloads"};
  for (const Path& home : sys::children_of(state / "homes")) {
    for (const char* cache : sandbox::cache_directories) paths.push_back(home / cache);
  }
  return paths;
}

Path package_cache(const config::Locations& here) {
  return sys::ResolvedPath::of(runtime::PackageCache::directory(here)).end;
}

Path boot_files(const config::Locations& here) {
  return sys::ResolvedPath::of(sandbox::vm::cache_directory(here.state)).end;
}

std::uint64_t bytes_of(const Project& project, std::string_view kind) {
  if (kind == store_name) return Store::bytes(paths_of(project, kind)[0].parent_path());
  std::uint64_t bytes = 0;
  for (const Path& path : paths_of(project, kind)) bytes += sys::tree_bytes(path);
  return bytes;
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

void print_row(std::string_view kind, std::uint64_t bytes, bool goes) {
  fmt::print("  {:<10} {:>10}  {}\n", kind, size_text(bytes), goes ? "remove" : "keep");
}

/// The user can tell whether one of them will come back, and devbox cannot.
void print_absent_links(const Project& project) {
  for (const Path& link : workspace::StrayLinks::absent_links(project.locations.project_state))
    fmt::print("    was a link: {}\n",
               sys::printable(config::display_path(link, project.locations)));
}

/// What is to go, and the locks that keep launches out of it meanwhile.
struct Removals {
  std::vector<Path> paths;
  std::vector<Path> states_with_containers;
  std::vector<sys::Descriptor> locks;
};

/// Each run holds a shared lock beside its home from before the sandbox starts.
bool lock_homes(const Project& project, Removals& removals) {
  for (const Path& path : sys::children_of(project.locations.project_state / "homes")) {
    if (path.extension() != ".lock") continue;
    sys::Descriptor lock = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::follow);
    if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) < 0) return false;
    removals.locks.push_back(std::move(lock));
  }
  return true;
}

/// Prints what `project` holds, adds what is to go to `removals`, and returns the size of that.
std::uint64_t survey(const Project& project, const Options& options, Removals& removals) {
  const bool live = !lock_homes(project, removals) ||
                    (!project.gone && !runtime::live_runs(project.locations).empty());
  fmt::print("{}{}\n",
             paint(STDOUT_FILENO, Colour::bold,
                   config::display_path(project.locations.project, project.locations)),
             project.gone ? " (gone)"
             : live       ? " (in use, so nothing is removed)"
                          : "");
  const std::uint64_t caches = bytes_of(project, "caches");
  std::uint64_t freed = 0;
  for (const std::string_view kind : kinds) {
    std::uint64_t bytes = kind == "caches" ? caches : bytes_of(project, kind);
    if (kind == "homes")
      bytes -= std::min(
          bytes, caches - std::min(caches, sys::tree_bytes(paths_of(project, "downloads")[0])));
    const bool goes =
        !live && (options.names(kind) || (kind == "caches" && options.names("homes")));
    if (bytes > 0) print_row(kind, bytes, goes);
    if (kind == "links") print_absent_links(project);
    if (!goes) continue;
    freed += bytes;
    std::ranges::move(paths_of(project, kind), std::back_inserter(removals.paths));
  }
  const auto is_settled = [&](std::string_view kind) {
    return options.names(kind) || kind == store_name || kind == "links" ||
           ((kind == "held" || kind == "undo") && bytes_of(project, kind) == 0);
  };
  const Path state = sys::ResolvedPath::of(project.locations.project_state).end;
  const bool all_goes =
      project.gone && !live && std::all_of(kinds.begin() + 1, kinds.end(), is_settled);
  if (all_goes) removals.paths.push_back(state);
  if (all_goes || (!live && options.names(store_name)))
    removals.states_with_containers.push_back(state);
  return freed;
}

/// Prints what all projects share, and returns the size of what is to go.
std::uint64_t survey_shared(const config::Locations& here, const Options& options) {
  const std::array bytes{sys::tree_bytes(sandbox::image::Cache(here.state).directory()),
                         sys::tree_bytes(package_cache(here)), sys::tree_bytes(boot_files(here))};
  if (std::ranges::max(bytes) > 0)
    fmt::print("{}\n", paint(STDOUT_FILENO, Colour::bold, "all projects"));
  std::uint64_t freed = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const bool goes = options.names(shared_kinds[at]);
    if (bytes[at] > 0) print_row(shared_kinds[at], bytes[at], goes);
    if (goes) freed += bytes[at];
  }
  return freed;
}

int clean(Options options) {
  std::vector<std::string_view> known(kinds.begin(), kinds.end());
  known.insert(known.end(), shared_kinds.begin(), shared_kinds.end());
  for (const std::string& kind : options.kinds) {
    if (std::ranges::count(known, kind) > 0) continue;
    throw sys::Error(fmt::format("cannot clean \"{}\"{}", kind, config::did_you_mean(kind, known)),
                     fmt::format("name any of: {}", fmt::join(known, ", ")));
  }
  if (options.kinds.empty()) options.kinds = {"caches"};
  Removals removals;
  std::uint64_t freed = 0;
  const auto here = config::Locations::discover();
  for (const Project& project : find_projects(here, options))
    freed += survey(project, options, removals);
  freed += survey_shared(here, options);
  std::fflush(stdout);
  const bool far_reaching =
      (options.all || options.gone) && options.kinds != std::vector<std::string>{"caches"};
  if (!options.dry_run) {
    if (far_reaching && !confirm_unless(options.yes, "Remove these for good?")) return 1;
    if (options.names("packages")) sys::remove_tree(package_cache(here));
    if (options.names("vm")) sys::remove_tree(boot_files(here));
    if (const sandbox::image::Cache cache(here.state);
        options.names("images") && sys::is_present(cache.directory())) {
      cache.clean();
      freed -= std::min(freed, sys::tree_bytes(cache.directory()));
    }
    std::ranges::for_each(removals.states_with_containers, Store::remove);
    for (const Path& path : removals.paths) sys::remove_tree(path);
  }
  fmt::print("{} {}.\n", options.dry_run ? "Would free" : "Freed", size_text(freed));
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.words("KIND", options->kinds, 0, kinds.size() + shared_kinds.size(),
                "Any of caches (the default), logs, homes, forks, held, undo, quarantine, "
                "links, containers, images, packages, vm");
  command.flag("-n,--dry-run", options->dry_run, "Show the sizes and remove nothing");
  command.flag("--all", options->all, "For every project");
  command.flag("--gone", options->gone, "For the projects that were deleted or replaced");
  command.flag("-y,--yes", options->yes, "Do not ask before removing other projects' data");
  command.example("devbox clean --all --dry-run");
  command.example("devbox clean --gone logs homes");
  command.action([options] { return clean(*options); });
}

const Registration registration("clean", "Show and free the disk space that devbox takes", declare);

}  // namespace
}  // namespace devbox::cli
