#include "sandbox/fork/apply.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/fork/review.hpp"
#include "sandbox/guard/keeper.hpp"
#include "sandbox/guard/quarantine.hpp"
#include "sandbox/guard/withheld.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

namespace fork = sandbox::fork;

constexpr int refused = 1;

/// Lists the conflicts. Returns how many there are.
std::size_t tell_conflicts(const ForkReview& review) {
  std::size_t count = 0;
  for (const fork::Comparison& layer : review.layers) {
    for (const fork::Change& change : layer.changes) {
      if (!change.conflict || (!change.objection.empty() && !change.instead)) continue;
      say("changed on the host too: " + review.label(layer, change));
      ++count;
    }
  }
  return count;
}

struct LeftOut {
  std::string line;   ///< What to tell the user.
  sys::Path guarded;  ///< The file, if the guards keep the fork's version from the host.
};

/// Copies to the quarantine what the host will not get whole.
std::vector<LeftOut> set_aside(const ForkReview& review, const config::Locations& locations) {
  sandbox::Report unused(locations);
  sandbox::Quarantine quarantine(locations.project_state / "quarantine" / config::new_run_id(),
                                 unused);
  std::vector<LeftOut> lines;
  for (const fork::Comparison& layer : review.layers) {
    for (std::size_t at = 0; at < layer.changes.size(); ++at) {
      const fork::Change& change = layer.changes[at];
      if (block_of(change).empty() || is_implied(layer.changes, at)) continue;
      std::string line = fmt::format("{}{}: {}", change.is_deletion() ? "the deletion of " : "",
                                     review.label(layer, change), block_of(change));
      sys::Path guarded;
      if (change.ours.is_file() || change.ours.is_link()) {
        const sys::Path origin = layer.host.name(change.path);
        const sys::Path place = quarantine.place_for(origin);
        const auto directory =
            sys::open_at(AT_FDCWD, place.parent_path(), O_PATH, sys::Links::follow);
        fork::copy_out(layer.upper, change, directory.get(), place.filename().c_str());
        line += "; to take the fork's: " + sandbox::restoring_command(place, origin);
        if (!change.objection.empty() && !change.secret) guarded = origin;
      }
      lines.push_back({std::move(line), std::move(guarded)});
    }
  }
  return lines;
}

/// Puts on record what the policies restrict that the fork changes, and returns their paths.
std::vector<sys::Path> record_policies(const ForkReview& review,
                                       const config::Locations& locations) {
  std::vector<sys::Path> policies;
  for (const fork::Comparison& layer : review.layers) {
    for (const fork::Change& change : layer.changes) {
      if (!layer.layer.is_project() || !change.theirs.is_file() || change.is_blocked()) continue;
      sys::Path path = layer.host.name(change.path);
      if (!sandbox::is_policy(path)) continue;
      config::record_restrictions(locations, path, sandbox::Snapshot::of(path).content);
      policies.push_back(std::move(path));
    }
  }
  return policies;
}

}  // namespace

int apply_fork(const std::vector<std::string>& words, bool skip_conflicts) {
  const auto locations = config::Locations::discover();
  auto fork = fork::Fork::claim(locations.project_state, chosen_fork(locations, words));
  // Another fork's apply would use the same name for its drafts, and change what this one judges.
  const auto turn =
      sys::open_at(AT_FDCWD, locations.project_state / "forks", O_RDONLY, sys::Links::follow);
  sys::checked(::flock(turn.get(), LOCK_EX), "cannot lock the project's forks");

  const ForkReview review(locations, fork);
  if (const std::size_t conflicts = skip_conflicts ? 0 : tell_conflicts(review); conflicts > 0) {
    say(fmt::format("nothing is applied: the fork {} has {}", fork.name(),
                    counted(conflicts, "conflict")));
    say(fmt::format(
        "to keep the host's side of each and apply the rest: devbox fork apply {} --skip-conflicts",
        fork.name()));
    return refused;
  }
  const std::vector<LeftOut> left_out = set_aside(review, locations);
  const std::vector<sys::Path> policies = record_policies(review, locations);
  std::size_t applied = 0;
  for (const fork::Comparison& layer : review.layers) applied += fork::apply(layer);
  sandbox::Site site(review.plan);
  sandbox::Withheld withheld(site);
  for (const LeftOut& each : left_out) withheld.add(each.guarded);
  if (fork.holds_project()) withheld.finish();
  for (const LeftOut& each : left_out) say(each.line + withheld.unmarking(each.guarded));
  for (const sys::Path& path : policies) {
    const sandbox::Ledgers ledgers(locations.project_state / "ledgers", site.run);
    const config::Loss loss = sandbox::review_policy(locations, ledgers, path);
    if (!loss.restrictions.empty()) say(loss.notice(locations));
  }
  if (!left_out.empty()) sys::checked(::syncfs(turn.get()), "cannot write the quarantine");
  fork.remove();
  say(fmt::format("applied {} and removed the fork {}", counted(applied, "change"), fork.name()));
  return 0;
}

}  // namespace devbox::cli
