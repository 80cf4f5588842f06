#include "workspace/gate/diff.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/fork/review.hpp"
#include "cli/patch.hpp"
#include "sandbox/files/caches.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"
#include "workspace/fork/screen.hpp"

namespace devbox::cli {
namespace {

namespace fork = workspace::fork;

/// Paths as typed in the current directory, or as the diff names them.
class PathFilter {
 public:
  PathFilter(const config::Locations& locations, const std::vector<std::string>& words)
      : locations_(locations) {
    for (std::size_t at = 1; at < words.size(); ++at) {
      paths_.push_back(config::expand_path(words[at], locations.real_home, locations.directory));
    }
  }

  bool admits(const fork::Comparison& layer, const fork::Change& change) const {
    if (paths_.empty()) return true;
    const bool in_home = layer.layer.kind == fork::Layer::Kind::home;
    const sys::Path path =
        in_home ? locations_.real_home / change.path : layer.host.name(change.path);
    return std::any_of(paths_.begin(), paths_.end(),
                       [&](const sys::Path& wanted) { return sys::is_within(path, wanted); });
  }

 private:
  const config::Locations& locations_;
  std::vector<sys::Path> paths_;
};

/// One commit makes several of these, and none can be read.
bool is_git_object(const fork::Comparison& layer, const fork::Change& change) {
  if (!layer.layer.is_project() || !change.is_addition() || change.is_blocked()) return false;
  const std::string_view objects =
      layer.layer.kind == fork::Layer::Kind::repository ? "objects/" : ".git/objects/";
  return change.path.starts_with(objects) &&
         change.path.find_first_not_of("0123456789abcdef/", objects.size()) == std::string::npos;
}

/// One install makes thousands of these, which only later sandboxes read.
bool is_cached(const fork::Comparison& layer, const fork::Change& change) {
  return layer.layer.kind == fork::Layer::Kind::home && block_of(change).empty() &&
         std::ranges::any_of(sandbox::cache_directories, [&](const std::string& cache) {
           return change.path.starts_with(cache + '/');
         });
}

std::string name_line(const fork::Change& change, const std::string& label) {
  const char letter = change.is_addition() ? 'A' : change.is_deletion() ? 'D' : 'M';
  const bool directory = change.ours.is_directory() || change.theirs.is_directory();
  const std::string block = block_of(change);
  return sys::printable(fmt::format("{} {}{}{}", letter, label, directory ? "/" : "",
                                    block.empty() ? "" : "  (" + block + ")"));
}

/// The changes to show, with the work before git's record of it.
std::vector<const fork::Change*> chosen_changes(const fork::Comparison& layer,
                                                const PathFilter& filter) {
  std::vector<const fork::Change*> chosen;
  for (std::size_t at = 0; at < layer.changes.size(); ++at) {
    const fork::Change& change = layer.changes[at];
    if (!is_implied(layer.changes, at) && filter.admits(layer, change)) chosen.push_back(&change);
  }
  std::stable_partition(chosen.begin(), chosen.end(), [](const fork::Change* change) {
    return !change->path.starts_with(".git/");
  });
  return chosen;
}

/// Without a `patcher`, only the change's line.
void print_change(const fork::Comparison& layer, const fork::Change& change,
                  const std::string& label, const std::optional<workspace::Differ>& patcher) {
  const bool has_content = change.ours.is_file() || change.ours.is_link() ||
                           (change.is_deletion() && !change.theirs.is_directory());
  if (!patcher || !has_content || !block_of(change).empty()) {
    fmt::print("{}{}\n", patcher ? "# " : "", name_line(change, label));
  }
  if (!patcher || !has_content) return;
  if (change.secret)
    return print_patch(patcher->head(label, change.theirs.mode, change.ours.mode) +
                       "The content is masked\n");
  constexpr std::size_t limit = config::limits::diff_bytes;
  print_patch(patcher->text(label, fork::snapshot_of(layer.host, change.path, change.theirs, limit),
                            fork::snapshot_of(layer.upper, change.path, change.ours, limit)));
}

}  // namespace

int show_fork(const std::vector<std::string>& words, bool names_only) {
  const auto locations = config::Locations::discover();
  const auto fork = fork::Fork::open(locations.project_state, chosen_fork(locations, words));
  const auto patcher =
      names_only ? std::nullopt : std::optional(workspace::Differ(locations.project));
  const ForkReview review(locations, fork);
  const PathFilter filter(locations, words);
  std::size_t objects = 0;
  std::size_t cached = 0;
  bool any = false;
  for (const fork::Comparison& layer : review.layers) {
    for (const fork::Change* change : chosen_changes(layer, filter)) {
      any = true;
      if (is_git_object(layer, *change)) {
        ++objects;
      } else if (words.size() < 2 && is_cached(layer, *change)) {
        ++cached;
      } else {
        print_change(layer, *change, review.label(layer, *change), patcher);
      }
    }
  }
  if (objects > 0) fmt::print("# and {}\n", counted(objects, "new git object"));
  if (cached > 0) fmt::print("# and {} in the tools' caches\n", counted(cached, "change"));
  if (std::fflush(stdout) != 0) sys::throw_errno("cannot write the output");
  if (!any)
    say(fmt::format("the fork {} holds no changes{}", fork.name(),
                    words.size() > 1 ? " there" : ""));
  return 0;
}

}  // namespace devbox::cli
