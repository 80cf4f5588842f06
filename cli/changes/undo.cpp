#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <ranges>

#include "cli/changes/run.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "config/load/user_settings.hpp"
#include "runtime/files/gate_services.hpp"
#include "sys/error.hpp"
#include "workspace/gate/summary.hpp"
#include "workspace/undo/arming.hpp"
#include "workspace/undo/restore.hpp"

namespace devbox::cli {
namespace {

namespace undo = workspace::undo;
using sys::Path;
using undo::Obstacle;
using Row = RunReview::Row;

/// So that the question is not out of sight of the first lines.
constexpr std::size_t most_rows = 40;

struct Options {
  std::string run;
  std::vector<std::string> paths;
  bool yes = false;
  bool force = false;
  bool accept = false;
  bool dry_run = false;
};

Path choose_run(const config::Locations& locations, const Options& options,
                const std::vector<Path>& paths) {
  const auto directory = find_run(locations, options.run, paths);
  if (!directory) {
    throw sys::Error(!options.run.empty() ? "no changes of a run " + options.run + " are recorded"
                     : paths.empty()
                         ? "no run has changed files here, as far as is recorded"
                         : "no recorded run has changed " + workspace::short_list(options.paths),
                     "dependency and build directories, and runs with --direct, are not recorded; "
                     "see: devbox changes");
  }
  if (undo::RunRecord::author_of(*directory).kind == undo::Author::Kind::direct) {
    throw sys::Error("nothing was kept of the run " + run_title(*directory),
                     "for an earlier one, find its id with devbox changes, and pass it as --run");
  }
  return *directory;
}

std::string text_of(const Row& row) {
  const auto line = [&](const char* verb, const std::string& rest) {
    return fmt::format("  {:<8} {}", verb, rest);
  };
  const std::string name = row.name + count_text(row.files);
  if (row.obstacle != Obstacle::none) return line("skip", name + ": " + to_text(row.obstacle));
  switch (row.kind) {
    case Row::Kind::added: return line("remove", name);
    case Row::Kind::renamed: return line("rename", row.new_name + " -> " + name);
    case Row::Kind::held: return line("reset", "the held change to " + name);
    default: return line("restore", name);
  }
}

void print_plan(const RunReview& review, bool whole) {
  std::vector<Row> rows = review.rows();
  const auto skipped = std::ranges::stable_partition(
      rows, [](const Row& row) { return row.obstacle == Obstacle::none; });
  for (const auto& part : {std::ranges::subrange(rows.begin(), skipped.begin()), skipped}) {
    const std::size_t shown = whole ? part.size() : std::min(part.size(), most_rows);
    for (const Row& row : part | std::views::take(shown)) {
      const Colour colour = row.obstacle != Obstacle::none ? Colour::yellow
                            : row.kind == Row::Kind::added ? Colour::red
                                                           : Colour::green;
      fmt::print("{}\n", paint(STDOUT_FILENO, colour, text_of(row)));
    }
    if (shown < part.size())
      fmt::print("  and {} more, which --dry-run lists\n", part.size() - shown);
  }
  flush_output();
}

/// A directory that the run made and that others have put files in is no loss.
bool is_missed(const undo::Step& step) {
  return step.obstacle != Obstacle::none &&
         (step.obstacle != Obstacle::not_empty || step.change->before.exists());
}

/// The run may have left a project file that does not load, or have used another. The plan can do
/// without: such a file guards nothing, and the grants of earlier runs are on record.
std::unique_ptr<runtime::ReviewPlan> current_plan(const config::Locations& locations) try {
  return std::make_unique<runtime::ReviewPlan>(locations, "default");
} catch (const sys::Error&) {
  return std::make_unique<runtime::ReviewPlan>(locations, "default",
                                               config::load_user_settings(locations));
}

/// Tells the user if the steps would have the host run content that it has not run before.
bool is_unsafe(const RunReview& review, const config::Locations& locations) {
  const auto current = current_plan(locations);
  std::vector<std::string> names;
  for (const Path& path :
       undo::find_armed(current->plan, current->services, review.record(), review.steps()))
    names.push_back(workspace::short_name(path, locations));
  if (names.empty()) return false;
  say(
      fmt::format("nothing is undone: afterwards the host would run {}, with content that was "
                  "written while it was not guarded",
                  workspace::short_list(names)));
  say("undo the run that wrote it first, or name other paths; if you trust the content: --accept");
  return true;
}

int take_steps(RunReview& review, const config::Locations& locations) {
  const std::string id = config::new_run_id();
  const auto failures = undo::restore(review.record(), review.steps(), review.times(), id);
  std::size_t told = 0;
  for (const auto& [path, cause] : failures) {
    if (++told <= most_rows)
      say(fmt::format("cannot undo {}: {}", workspace::short_name(path, locations), cause));
  }
  say(fmt::format("{}; to take this back: devbox undo --run {}",
                  failures.empty() ? "undone"
                                   : fmt::format("undone but for {}, for which you can repeat it",
                                                 failures.size()),
                  id));
  return failures.empty() ? 0 : 1;
}

int run_undo(const Options& options) {
  const auto locations = config::Locations::discover();
  const std::vector<Path> paths = resolve_paths(options.paths, locations);
  const sys::Descriptor lock = undo::lock_store(undo_store(locations), true);
  const Path directory = choose_run(locations, options, paths);
  RunReview review(locations, directory, paths, options.force);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const auto is_below = [&](const undo::PathChange& change) {
      return sys::is_within(change.shown(), paths[i]);
    };
    if (std::ranges::none_of(review.record().changes(), is_below)) {
      throw sys::Error(fmt::format("no change to {} is recorded for the run {}", options.paths[i],
                                   run_title(directory)),
                       "see: devbox changes");
    }
  }
  const std::vector<undo::Step>& steps = review.steps();
  if (!steps.empty()) {
    fmt::print("{}\n",
               paint(STDOUT_FILENO, Colour::bold, "To undo the run " + run_title(directory) + ':'));
    print_plan(review, options.dry_run);
  }
  for (const std::string& line : review.omissions()) say(line);
  if (undo::is_live(directory)) say("the run is still going");
  int status = std::ranges::any_of(steps, is_missed) ? 1 : 0;
  if (std::ranges::any_of(steps,
                          [](const auto& step) {
                            return is_missed(step) && step.obstacle != Obstacle::not_kept;
                          }) &&
      !options.force)
    say("to undo what has changed since as well: --force");
  if (std::ranges::count(steps, Obstacle::none, &undo::Step::obstacle) == 0) {
    say(fmt::format("nothing is left to undo of the run {}; for other runs: devbox changes",
                    run_title(directory)));
  } else if (!options.accept && is_unsafe(review, locations)) {
    return 1;
  } else if (!options.dry_run) {
    if (!confirm_unless(options.yes, "Go ahead?")) return 1;
    // A live run may have written while the question stood.
    if (!options.yes && !options.accept && is_unsafe(review, locations)) return 1;
    status |= take_steps(review, locations);
  }
  return status;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.words("PATH", options->paths, 0, config::limits::held_changes,
                "Only these files, or those in these directories");
  command.option("--run", "ID", options->run, "This run, not the last that changed them");
  command.flag("-y,--yes", options->yes, "Do not ask");
  command.flag("-n,--dry-run", options->dry_run, "Show what it would do");
  command.flag("--force", options->force, "Also replace what has changed since the run");
  command.flag("--accept", options->accept, "Even if the host would then run a changed file");
  command.example("devbox undo");
  command.example("devbox undo --yes notes.md src/");
  command.action([options] { return run_undo(*options); });
}

const Registration registration("undo", "Restore what a run has changed or removed", declare);

}  // namespace
}  // namespace devbox::cli
