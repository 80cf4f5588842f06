#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "audit/json_text.hpp"
#include "cli/changes/held.hpp"
#include "cli/changes/run.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/patch.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/effects.hpp"
#include "workspace/gate/quarantine.hpp"

namespace devbox::cli {
namespace {

namespace undo = workspace::undo;
using sys::Path;

constexpr std::size_t listed_runs = 10;
constexpr std::size_t listed_effects = 3;
constexpr std::size_t effect_width = 200;

struct Options {
  std::string run;
  std::string profile;
  std::vector<std::string> paths;
  bool json = false;
  bool all = false;
  bool held = false;
};

/// What the options choose. Throws if they name a path or a run that has no change.
struct Review {
  Review(const Options& options, bool only_held)
      : paths(resolve_paths(options.paths, locations)),
        run(only_held && options.run != "last" ? std::nullopt
                                               : find_run(locations, options.run, paths)),
        held(locations, {run && !options.run.empty() ? run->filename().native() : options.run,
                         options.profile, paths}) {
    if (only_held) run.reset();
    if (!only_held && !options.run.empty() && !run && held.items().empty())
      throw sys::Error("no changes of a run " + options.run + " are recorded",
                       "see: devbox changes");
    for (std::size_t i = 0; i < paths.size() && !run; ++i) {
      const auto is_below = [&](const HeldReview::Item& item) {
        return sys::is_within(item.path(), paths[i]);
      };
      if (std::ranges::none_of(held.items(), is_below)) {
        throw sys::Error(fmt::format("no change to {} is {}", options.paths[i],
                                     only_held ? "held" : "held or recorded"),
                         "see: devbox changes");
      }
    }
  }

  const config::Locations locations = config::Locations::discover();
  const std::vector<Path> paths;
  std::optional<Path> run;
  HeldReview held;
};

bool wants_only_held(const Options& options) { return options.held || !options.profile.empty(); }

void print_heading(const std::string& text) {
  fmt::print("{}\n", paint(STDOUT_FILENO, Colour::bold, text));
}

std::vector<std::string> effects_of(const HeldReview::Item& item) {
  const workspace::Proposal& proposal = item.proposal;
  return workspace::effects_of(proposal.place().guard, proposal.before(), proposal.after());
}

void print_json(const HeldReview::Item& item) {
  std::string line;
  audit::JsonObject object(line);
  const workspace::Proposal& proposal = item.proposal;
  object.text("path", item.path().native()).text("change", item.kind());
  object.text("state", proposal.is_conflict() ? "conflict" : "held")
      .text("reason", proposal.reason());
  object.text("profile", item.profile)
      .text("run", proposal.change().run)
      .texts("effects", effects_of(item))
      .close_line();
  fmt::print("{}", line);
}

void print_held(const std::list<HeldReview::Item>& items) {
  std::size_t width = 0;
  for (const auto& item : items) width = std::max(width, item.name.size());
  if (!items.empty()) print_heading("Held in the sandbox:");
  for (const auto& item : std::views::reverse(items)) {
    fmt::print("{}\n",
               sys::printable(fmt::format(
                   "  {:<8} {:<{}}  {} ({}){}", item.kind(), item.name,
                   std::min<std::size_t>(width, 48), item.proposal.reason(), item.profile,
                   item.proposal.is_conflict() ? "; conflict: you have changed it since" : "")));
    const std::vector<std::string> effects = effects_of(item);
    for (const std::string& effect : effects | std::views::take(listed_effects)) {
      fmt::print("{:13}{}{}\n", "", sys::printable(effect.substr(0, effect_width)),
                 effect.size() > effect_width ? " ..." : "");
    }
    if (effects.size() > listed_effects)
      fmt::print("{:13}and {} more\n", "", effects.size() - listed_effects);
  }
}

void print_run(const RunReview& review) {
  std::vector<RunReview::Row> rows = review.rows();
  std::erase_if(rows, [](const auto& row) { return row.kind == RunReview::Row::Kind::held; });
  const std::vector<std::string> omissions = review.omissions();
  if (rows.empty() && omissions.empty()) return;
  print_heading("Changed by the run " + run_title(review.record().directory()) + ':');
  for (const RunReview::Row& row : rows) {
    const bool is_free =
        row.obstacle == undo::Obstacle::none || row.obstacle == undo::Obstacle::not_empty;
    fmt::print("{}\n", sys::printable(fmt::format(
                           "  {:<8} {}{}{}{}{}{}", to_text(row.kind), row.name,
                           row.new_name.empty() ? "" : " -> ", row.new_name, count_text(row.files),
                           is_free ? "" : "; ", is_free ? "" : to_text(row.obstacle))));
  }
  for (const std::string& line : omissions) fmt::print("  {}\n", sys::printable(line));
}

void print_other_runs(const Review& review) {
  std::size_t listed = 0;
  for (const Path& directory : undo::runs_in(undo_store(review.locations))) {
    if (directory == review.run) continue;
    const undo::RunRecord record(directory);
    const std::vector<std::string> names = top_names(record, review.locations);
    if (names.empty()) continue;
    if (listed == 0) print_heading("Other runs:");
    if (++listed > listed_runs) return fmt::print("  and earlier ones, which --json lists\n");
    fmt::print("  {}\n",
               sys::printable(run_title(directory) + "  " + workspace::short_list(names)));
  }
}

int list(const Options& options) {
  Review review(options, wants_only_held(options));
  const auto& items = review.held.items();
  const bool lists_runs = options.run.empty() && !wants_only_held(options);
  if (options.json) {
    std::ranges::for_each(std::views::reverse(items), print_json);
    for (const Path& directory : undo::runs_in(undo_store(review.locations))) {
      if (lists_runs || directory == review.run)
        RunReview(review.locations, directory, review.paths).print_json();
    }
    flush_output();
    return 0;
  }
  print_held(items);
  if (review.run) print_run(RunReview(review.locations, *review.run, review.paths));
  if (lists_runs) print_other_runs(review);
  flush_output();
  if (!items.empty())
    say("for what is held: devbox changes diff, accept or drop, with paths or --all");
  if (review.run) say("for a run: devbox changes diff or devbox undo, with paths or --run ID");
  if (items.empty() && !review.run) say("no changes are held");
  for (const auto& [place, origin] : workspace::Quarantine::list(review.locations.project_state)) {
    say(fmt::format("a version of {} is in quarantine; to restore it: {}",
                    workspace::short_name(origin, review.locations),
                    workspace::restoring_command(place, origin)));
  }
  return 0;
}

int diff(const Options& options) {
  Review review(options, wants_only_held(options));
  review.held.mark_seen();
  const workspace::Differ differ(review.locations.project);
  const auto& items = review.held.items();
  if (review.run) {
    const RunReview run(review.locations, *review.run, review.paths);
    const auto is_on_host = [](const undo::Step& step) { return step.change->subject.empty(); };
    if (std::ranges::any_of(run.steps(), is_on_host)) {
      print_heading("Changed by the run " + run_title(*review.run) + ':');
      run.print_diff(differ);
      if (!items.empty()) print_heading("Held in the sandbox:");
    }
  }
  for (const auto& item : std::views::reverse(items)) print_patch(HeldReview::patch(item, differ));
  flush_output();
  if (items.empty() && !review.run) say("no changes are held");
  return 0;
}

void require_choice(const Options& options, const char* verb) {
  if (options.all == options.paths.empty()) return;
  throw sys::Error(options.all ? "--all takes no paths" : fmt::format("which changes to {}?", verb),
                   fmt::format("name their paths, or: devbox changes {} --all", verb));
}

/// Throws if two profiles hold different versions of one file.
void require_one_version(const std::list<HeldReview::Item>& items) {
  std::map<Path, const HeldReview::Item*> seen;
  for (const HeldReview::Item& item : items) {
    const HeldReview::Item& first = *seen.emplace(item.path(), &item).first->second;
    if (&first == &item) continue;
    throw sys::Error(fmt::format("the profiles {} and {} both hold a change to {}", first.profile,
                                 item.profile, item.name),
                     "choose one with --profile");
  }
}

int accept(const Options& options) {
  require_choice(options, "accept");
  Review review(options, true);
  require_one_version(review.held.items());
  int status = 0;
  std::size_t accepted = 0;
  for (HeldReview::Item& item : review.held.items()) {
    try {
      for (const std::string& line : review.held.accept(item)) say(line);
      ++accepted;
    } catch (const sys::Error& error) {
      say(fmt::format("{} stays held: {}{}{}", item.name, error.what(),
                      error.remedy().empty() ? "" : "; ", error.remedy()));
      status = 1;
    }
  }
  say(fmt::format("accepted {} change{}", accepted, accepted == 1 ? "" : "s"));
  return status;
}

int drop(const Options& options) {
  require_choice(options, "drop");
  Review review(options, true);
  auto& items = review.held.items();
  for (HeldReview::Item& item : items) review.held.drop(item);
  say(fmt::format("dropped {} change{}", items.size(), items.size() == 1 ? "" : "s"));
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  const auto declare_choice = [&](Command& each) {
    each.option("--run", "ID", options->run, "Only those of this run, or of the last");
    each.option("--profile", "NAME", options->profile, "Only those held for this profile");
  };
  declare_choice(command);
  command.flag("--held", options->held, "Only those that are held");
  command.flag("--json", options->json, "One JSON object for each");
  command.example("devbox changes diff .mcp.json");
  command.example("devbox changes accept --all");
  command.action([options] { return list(*options); });
  const auto add = [&](const char* name, const char* summary,
                       int (*run)(const Options&)) -> Command& {
    Command& verb = command.subcommand(name, summary);
    declare_choice(verb);
    verb.words("PATH", options->paths, 0, config::limits::held_changes,
               "Files, or the directories that hold them");
    verb.example(fmt::format("devbox changes {} .mcp.json", name));
    verb.action([options, run] { return run(*options); });
    return verb;
  };
  add("diff", "Show changes as a unified diff", diff)
      .flag("--held", options->held, "Only those that are held");
  add("accept", "Make held changes on the host", accept).flag("--all", options->all, "All of them");
  add("drop", "Throw held changes away", drop).flag("--all", options->all, "All of them");
}

const Registration registration("changes", "Review what runs have changed, and what is held",
                                declare);

}  // namespace
}  // namespace devbox::cli
