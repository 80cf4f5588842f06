#include "workspace/fork/apply.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <map>
#include <set>

#include "cli/command.hpp"
#include "cli/fork/review.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/fork/screen.hpp"
#include "workspace/fork/shared_settings.hpp"
#include "workspace/gate/quarantine.hpp"

namespace devbox::cli {
namespace {

namespace fork = workspace::fork;

constexpr int refused = 1;

/// Leaves the changes at the filter's paths, and those that make a place for them.
void choose(ForkReview& review, const PathFilter& filter, const std::string& name) {
  std::set<sys::Path> unused(filter.paths.begin(), filter.paths.end());
  for (fork::Comparison& layer : review.layers) {
    std::set<std::string> above;
    for (const fork::Change& change : layer.changes) {
      if (!filter.admits(layer, change)) continue;
      const sys::Path place = filter.place_of(layer, change);
      std::erase_if(unused, [&](const sys::Path& path) { return sys::is_within(place, path); });
      for (std::string at = change.path; change.is_addition() && !at.empty();)
        above.insert(at = fork::parent_of(at));
    }
    std::erase_if(layer.changes, [&](const fork::Change& change) {
      const bool makes_place = change.is_addition() || change.is_deletion();
      return !filter.admits(layer, change) && !(makes_place && above.contains(change.path));
    });
  }
  if (unused.empty()) return;
  throw sys::Error(
      fmt::format("the fork {} has no change to apply at {}", name, unused.begin()->native()),
      fmt::format("to list its changes: devbox fork diff {} --names", name));
}

/// Lists the conflicts, and what can be done about them. False if there are none.
bool tell_conflicts(const ForkReview& review, const std::string& name,
                    const std::vector<std::string>& words) {
  const std::string on_both = "changed on the host too";
  std::map<std::string, std::string> conflicts;
  std::string remedy = "to keep the host's side of each and apply the rest";
  for (const fork::Comparison& layer : review.layers) {
    for (const fork::Change& change : layer.changes) {
      if (!change.is_conflict()) continue;
      conflicts.emplace(review.label(layer, change), change.on_top_of.empty()
                                                         ? on_both
                                                         : "not committed on " + change.on_top_of);
    }
  }
  for (const fork::RepositoryMerge& repository : review.repositories) {
    for (const std::string& what : repository.conflicts) conflicts[what] = on_both;
    if (repository.conflicts.empty()) continue;
    remedy =
        fmt::format("to put its commits on the branch {}, for git to merge, and apply the rest",
                    repository.spare_branch);
  }
  if (conflicts.empty()) return false;
  for (const auto& [what, cause] : conflicts) say(fmt::format("{}: {}", cause, what));
  say(fmt::format("nothing is applied: the fork {} has {}", name,
                  counted(conflicts.size(), "conflict")));
  std::string command = name;
  for (std::size_t at = 1; at < words.size(); ++at) command += ' ' + sys::shell_word(words[at]);
  say(fmt::format("{}: devbox fork apply {} --skip-conflicts", remedy, command));
  return true;
}

void require_readable(const ForkReview& review, const std::string& name) {
  for (const fork::RepositoryMerge& repository : review.repositories) {
    if (repository.failure.empty()) continue;
    throw sys::Error(
        fmt::format("cannot merge the commits of the fork {}: {}", name, repository.failure),
        fmt::format("mend its repository with --fork={0}, or take its files alone: "
                    "devbox fork apply {0} .",
                    name));
  }
}

/// For a fork that stays.
void note_applied(fork::Comparison& layer) {
  if (layer.changes.empty() || layer.layer.kind == fork::Layer::Kind::shared) return;
  for (const fork::Change& change : layer.changes) {
    if (!change.is_blocked() || (change.passes && !change.conflict))
      layer.base.note_applied(layer.host, layer.upper, change.path);
  }
  layer.base.save();
}

/// Copies to the quarantine what will neither reach the host nor be held.
std::vector<std::string> set_aside(const ForkReview& review, const config::Locations& locations) {
  workspace::Quarantine quarantine(locations.project_state);
  std::vector<std::string> lines;
  for (const fork::Comparison& layer : review.layers) {
    for (std::size_t at = 0; at < layer.changes.size(); ++at) {
      const fork::Change& change = layer.changes[at];
      if (block_of(change).empty() || change.redundant || is_implied(layer.changes, at)) continue;
      if (change.gated && !change.is_conflict()) continue;
      std::string line = fmt::format("{}{}: {}", change.is_deletion() ? "the deletion of " : "",
                                     review.label(layer, change), block_of(change));
      if (change.ours.is_file() || change.ours.is_link()) {
        const sys::Path origin =
            layer.layer.kind == fork::Layer::Kind::shared
                ? fork::origin_of(fork::shared_settings(layer.layer), change.path)
                : layer.host.name(change.path);
        const sys::Path place = quarantine.place_for(origin);
        const auto directory =
            sys::open_at(AT_FDCWD, place.parent_path(), O_PATH, sys::Links::follow);
        fork::copy_out(layer.upper, change, directory.get(), place.filename().c_str());
        line += "; to take the fork's: " + workspace::restoring_command(place, origin);
      }
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

}  // namespace

int apply_fork(const std::vector<std::string>& words, bool skip_conflicts) {
  const auto locations = config::Locations::discover();
  auto fork = fork::Fork::claim(locations.project_state, chosen_fork(locations, words));
  // Another fork's apply would use the same name for its drafts, and change what this one judges.
  const auto turn =
      sys::open_at(AT_FDCWD, locations.project_state / "forks", O_RDONLY, sys::Links::follow);
  sys::checked(::flock(turn.get(), LOCK_EX), "cannot lock the project's forks");

  const PathFilter filter(locations, words);
  const bool whole = filter.paths.empty();
  ForkReview review(locations, fork, whole ? ForkReview::Purpose::all : ForkReview::Purpose::files);
  if (!whole) choose(review, filter, fork.name());
  require_readable(review, fork.name());
  if (!skip_conflicts && tell_conflicts(review, fork.name(), words)) return refused;
  const std::vector<std::string> left_out = set_aside(review, locations);
  std::size_t applied = 0;
  for (const fork::Comparison& layer : review.layers) {
    fork::guard_new_repositories(layer, review.gate());
    fork::note_objects(layer, review.gate());
    applied += fork::apply(layer);
    applied += fork::pass_through_gate(layer, review.gate());
  }
  for (const fork::RepositoryMerge& repository : review.repositories) {
    repository.apply(review.gate());
    for (const std::string& line : repository.lines) say(line);
  }
  review.repositories.clear();
  const workspace::Summary summary = review.gate().finish();
  for (const std::string& line : left_out) say(line);
  for (const std::string& line : summary.lines(locations)) say(line);
  if (!summary.failures.empty())
    throw sys::Error("the fork " + fork.name() + " stays", "mend that, and apply it again");
  sys::checked(::syncfs(turn.get()), "cannot keep what the fork leaves behind");
  if (!whole) {
    for (fork::Comparison& layer : review.layers) note_applied(layer);
    say(fmt::format("applied {}; the fork {} stays", counted(applied, "change"), fork.name()));
    return 0;
  }
  fork.remove();
  say(fmt::format("applied {} and removed the fork {}", counted(applied, "change"), fork.name()));
  return 0;
}

}  // namespace devbox::cli
