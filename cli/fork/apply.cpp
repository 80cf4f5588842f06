#include "workspace/fork/apply.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/fork/review.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/fork/screen.hpp"
#include "workspace/gate/quarantine.hpp"

namespace devbox::cli {
namespace {

namespace fork = workspace::fork;

constexpr int refused = 1;

/// Lists the conflicts. Returns how many there are.
std::size_t tell_conflicts(const ForkReview& review) {
  std::size_t count = 0;
  for (const fork::Comparison& layer : review.layers) {
    for (const fork::Change& change : layer.changes) {
      if (!change.is_conflict()) continue;
      say("changed on the host too: " + review.label(layer, change));
      ++count;
    }
  }
  return count;
}

/// Copies to the quarantine what will neither reach the host nor be held.
std::vector<std::string> set_aside(const ForkReview& review, const config::Locations& locations) {
  workspace::Quarantine quarantine(locations.project_state);
  std::vector<std::string> lines;
  for (const fork::Comparison& layer : review.layers) {
    for (std::size_t at = 0; at < layer.changes.size(); ++at) {
      const fork::Change& change = layer.changes[at];
      if (block_of(change).empty() || is_implied(layer.changes, at)) continue;
      if (change.gated && !change.is_conflict()) continue;
      std::string line = fmt::format("{}{}: {}", change.is_deletion() ? "the deletion of " : "",
                                     review.label(layer, change), block_of(change));
      if (change.ours.is_file() || change.ours.is_link()) {
        const sys::Path origin = layer.host.name(change.path);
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

  ForkReview review(locations, fork);
  if (const std::size_t conflicts = skip_conflicts ? 0 : tell_conflicts(review); conflicts > 0) {
    say(fmt::format("nothing is applied: the fork {} has {}", fork.name(),
                    counted(conflicts, "conflict")));
    say(fmt::format(
        "to keep the host's side of each and apply the rest: devbox fork apply {} --skip-conflicts",
        fork.name()));
    return refused;
  }
  const std::vector<std::string> left_out = set_aside(review, locations);
  std::size_t applied = 0;
  for (const fork::Comparison& layer : review.layers) {
    fork::guard_new_repositories(layer, review.gate());
    fork::note_objects(layer, review.gate());
    applied += fork::apply(layer);
    applied += fork::pass_through_gate(layer, review.gate());
  }
  const workspace::Summary summary = review.gate().finish();
  for (const std::string& line : left_out) say(line);
  for (const std::string& line : summary.lines(locations)) say(line);
  if (!summary.failures.empty())
    throw sys::Error("the fork " + fork.name() + " stays", "mend that, and apply it again");
  sys::checked(::syncfs(turn.get()), "cannot keep what the fork leaves behind");
  fork.remove();
  say(fmt::format("applied {} and removed the fork {}", counted(applied, "change"), fork.name()));
  return 0;
}

}  // namespace devbox::cli
