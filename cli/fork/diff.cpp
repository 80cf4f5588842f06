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
#include "workspace/fork/agent_state.hpp"
#include "workspace/fork/screen.hpp"

namespace devbox::cli {
namespace {

namespace fork = workspace::fork;

/// One commit makes several of these, and none can be read.
bool is_git_object(const fork::Comparison& layer, const fork::Change& change) {
  if (!layer.layer.is_project() || change.is_blocked()) return false;
  return change.path.starts_with(
      layer.layer.kind == fork::Layer::Kind::repository ? "objects/" : ".git/objects/");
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
  return sys::printable(
      fmt::format("{} {}{}{}", letter, label, directory ? "/" : "",
                  block.empty() ? change.merged ? "  (merged)" : "" : "  (" + block + ")"));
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
  const workspace::Snapshot ours =
      change.merged ? workspace::Snapshot{.mode = change.ours.mode & (S_IFMT | ACCESSPERMS),
                                          .content = *change.merged,
                                          .whole = true,
                                          .size = change.merged->size()}
                    : fork::snapshot_of(layer.upper, change.path, change.ours, limit);
  print_patch(
      patcher->text(label, fork::snapshot_of(layer.host, change.path, change.theirs, limit), ours));
}

}  // namespace

int show_fork(const std::vector<std::string>& words, bool names_only) {
  const auto locations = config::Locations::discover();
  const auto fork = fork::Fork::open(locations.project_state, chosen_fork(locations, words));
  const auto patcher =
      names_only ? std::nullopt : std::optional(workspace::Differ(locations.project));
  const ForkReview review(locations, fork, ForkReview::Purpose::preview);
  const PathFilter filter(locations, words);
  std::size_t objects = 0;
  std::size_t cached = 0;
  std::size_t state = 0;
  const bool all = filter.paths.empty();
  bool any = false;
  for (const fork::Comparison& layer : review.layers) {
    for (const fork::Change* change : chosen_changes(layer, filter)) {
      any = true;
      if (is_git_object(layer, *change)) {
        ++objects;
      } else if (all && is_cached(layer, *change)) {
        ++cached;
      } else if (all && fork.holds_project() && fork::is_agent_state(layer.layer, change->path) &&
                 !change->gated) {
        ++state;
      } else if (!all || !change->summarised || (change->is_blocked() && !change->redundant)) {
        print_change(layer, *change, review.label(layer, *change), patcher);
      }
    }
  }
  for (const fork::RepositoryMerge& repository : review.repositories) {
    if (!all) break;
    const auto print = [&](const std::string& line) {
      any = true;
      fmt::print("# {}\n", sys::printable(line));
    };
    for (const std::string& what : repository.conflicts) print("in conflict with commits: " + what);
    for (const std::string& line : repository.lines) print(line);
    if (!repository.failure.empty()) print("the commits cannot be read: " + repository.failure);
  }
  if (state > 0) {
    fmt::print("# and {} to the agent's state: devbox fork diff {} '~'\n", counted(state, "change"),
               fork.name());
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
