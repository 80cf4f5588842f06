#include <fmt/core.h>

#include <algorithm>

#include "audit/json_text.hpp"
#include "cli/changes/held.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/patch.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/quarantine.hpp"

namespace devbox::cli {
namespace {

using sys::Path;

struct Options {
  std::string run;
  std::string profile;
  std::vector<std::string> paths;
  bool json = false;
  bool all = false;
};

struct Review {
  explicit Review(const Options& options)
      : held(locations, {options.run, options.profile, resolve(options.paths)}) {
    for (const std::string& word : options.paths) {
      const auto is_below = [&, path = resolve({word})[0]](const HeldReview::Item& item) {
        return sys::is_within(item.path(), path);
      };
      if (std::ranges::none_of(held.items(), is_below))
        throw sys::Error("no change to " + word + " is held", "see: devbox changes");
    }
  }
  std::vector<Path> resolve(const std::vector<std::string>& words) const {
    std::vector<Path> paths;
    for (const std::string& word : words) {
      // The file itself may be a link.
      const Path path = config::expand_path(word, locations.real_home, locations.directory);
      paths.push_back(sys::ResolvedPath::of(path.parent_path()).end / path.filename());
    }
    return paths;
  }

  const config::Locations locations = config::Locations::discover();
  HeldReview held;
};

void print_json(const HeldReview::Item& item) {
  std::string line;
  audit::JsonObject object(line);
  const workspace::Proposal& proposal = item.proposal;
  object.text("path", item.path().native()).text("change", item.kind());
  object.text("state", proposal.is_conflict() ? "conflict" : "held")
      .text("reason", proposal.reason());
  object.text("profile", item.profile).text("run", proposal.change().run).close_line();
  fmt::print("{}", line);
}

int list(const Options& options) {
  Review review(options);
  const auto& items = review.held.items();
  std::size_t width = 0;
  for (const auto& item : items) width = std::max(width, item.name.size());
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (options.json) {
      print_json(*item);
      continue;
    }
    fmt::print("{}\n",
               sys::printable(fmt::format(
                   "{:<8} {:<{}}  {} ({}){}", item->kind(), item->name,
                   std::min<std::size_t>(width, 48), item->proposal.reason(), item->profile,
                   item->proposal.is_conflict() ? "; conflict: you have changed it since" : "")));
  }
  flush_output();
  if (options.json) return 0;
  say(items.empty() ? "no changes are held"
                    : "to go on: devbox changes diff, accept or drop, with paths or --all");
  for (const auto& [place, origin] : workspace::Quarantine::list(review.locations.project_state)) {
    say(fmt::format("a version of {} is in quarantine; to restore it: {}",
                    workspace::short_name(origin, review.locations),
                    workspace::restoring_command(place, origin)));
  }
  return 0;
}

int diff(const Options& options) {
  Review review(options);
  review.held.mark_seen();
  const workspace::Differ differ(review.locations.project);
  const auto& items = review.held.items();
  for (auto item = items.rbegin(); item != items.rend(); ++item)
    print_patch(HeldReview::patch(*item, differ));
  flush_output();
  if (items.empty()) say("no changes are held");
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
  Review review(options);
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
  Review review(options);
  auto& items = review.held.items();
  for (HeldReview::Item& item : items) review.held.drop(item);
  say(fmt::format("dropped {} change{}", items.size(), items.size() == 1 ? "" : "s"));
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  const auto declare_choice = [&](Command& each) {
    each.option("--run", "ID", options->run, "Only those of this run");
    each.option("--profile", "NAME", options->profile, "Only those of this profile");
  };
  declare_choice(command);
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
  add("diff", "Show held changes as a unified diff", diff);
  add("accept", "Make held changes on the host", accept).flag("--all", options->all, "All of them");
  add("drop", "Throw held changes away", drop).flag("--all", options->all, "All of them");
}

const Registration registration("changes", "Review the changes that are held in the sandbox",
                                declare);

}  // namespace
}  // namespace devbox::cli
