#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "audit/json_text.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/patch.hpp"
#include "runtime/files/gate_services.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/accept.hpp"
#include "workspace/gate/diff.hpp"
#include "workspace/gate/quarantine.hpp"
#include "workspace/gate/seen.hpp"

namespace devbox::cli {
namespace {

using sys::Path;
using workspace::Proposal;

struct Options {
  std::string run;
  std::string profile;
  std::vector<std::string> paths;
  bool json = false;
  bool all = false;
};

/// The held changes of the project that the options choose, the files of a directory before it.
class Review {
 public:
  struct Item {
    std::string profile;
    workspace::Gate& gate;
    const workspace::MakeStandIn& stand_in;
    Proposal proposal;
  };

  explicit Review(const Options& options) {
    for (const std::string& word : options.paths) {
      // The file itself may be a link.
      const Path path = config::expand_path(word, locations.real_home, locations.directory);
      wanted_.push_back(sys::ResolvedPath::of(path.parent_path()).end / path.filename());
    }
    for (const std::string& profile : workspace::HeldChanges::profiles(locations.project_state)) {
      if (options.profile.empty() || options.profile == profile) add(profile, options.run);
    }
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      const auto is_below = [&](const Item& item) {
        return sys::is_within(item.proposal.change().path, wanted_[i]);
      };
      if (std::ranges::none_of(items, is_below))
        throw sys::Error("no change to " + options.paths[i] + " is held", "see: devbox changes");
    }
  }

  std::string name_of(const Item& item) const {
    return workspace::short_name(item.proposal.change().path, locations);
  }

  bool is_named(const Path& path) const { return std::ranges::count(wanted_, path) > 0; }

  /// Takes note of what the user is shown, and of what else there is.
  void mark_seen() {
    workspace::SeenChanges seen(locations.project_state);
    for (workspace::Gate& gate : gates_) {
      for (const auto& [path, change] : gate.held().all())
        seen.note_unseen(gate.plan().profile, change);
    }
    for (const Item& item : items) seen.note(item.profile, item.proposal.change());
  }

  const config::Locations locations = config::Locations::discover();
  std::list<Item> items;

 private:
  void add(const std::string& profile, const std::string& run) {
    if (workspace::HeldChanges(locations.project_state, profile).all().empty()) return;
    const runtime::ReviewPlan& review = plans_.emplace_back(locations, profile);
    workspace::Gate& gate =
        gates_.emplace_back(review.plan, review.services, workspace::time_now());
    const auto changes = gate.held().all();
    for (auto at = changes.rbegin(); at != changes.rend(); ++at) {
      const auto& [path, change] = *at;
      if ((!wanted_.empty() && !sys::is_within_any(path, wanted_)) ||
          (!change.run.starts_with(run) && !change.run.ends_with(run)))
        continue;
      // Only its entries tell a bare repository.
      if (path.filename().native().starts_with("config")) gate.survey().visit(path.parent_path());
      Proposal proposal(gate, change);
      if (proposal.is_settled()) {
        gate.held().drop(path);
      } else {
        items.push_back({profile, gate, review.services.stand_in, std::move(proposal)});
      }
    }
  }

  std::vector<Path> wanted_;
  std::list<runtime::ReviewPlan> plans_;
  std::list<workspace::Gate> gates_;
};

const char* kind_of(const Proposal& proposal) {
  return !proposal.after().exists() ? "removed" : proposal.before().exists() ? "changed" : "added";
}

void print_json(const Review::Item& item) {
  std::string line;
  audit::JsonObject object(line);
  const Proposal& proposal = item.proposal;
  object.text("path", proposal.change().path.native()).text("change", kind_of(proposal));
  object.text("state", proposal.is_conflict() ? "conflict" : "held")
      .text("reason", proposal.reason());
  object.text("profile", item.profile).text("run", proposal.change().run).close_line();
  fmt::print("{}", line);
}

int list(const Options& options) {
  const Review review(options);
  std::size_t width = 0;
  for (const auto& item : review.items) width = std::max(width, review.name_of(item).size());
  for (auto item = review.items.rbegin(); item != review.items.rend(); ++item) {
    const Proposal& proposal = item->proposal;
    if (options.json) {
      print_json(*item);
      continue;
    }
    fmt::print("{}\n", sys::printable(fmt::format(
                           "{:<8} {:<{}}  {} ({}){}", kind_of(proposal), review.name_of(*item),
                           std::min<std::size_t>(width, 48), proposal.reason(), item->profile,
                           proposal.is_conflict() ? "; conflict: you have changed it since" : "")));
  }
  flush_output();
  if (options.json) return 0;
  say(review.items.empty() ? "no changes are held"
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
  review.mark_seen();
  const workspace::Differ differ(review.locations.project);
  for (auto item = review.items.rbegin(); item != review.items.rend(); ++item) {
    workspace::Snapshot before = item->proposal.before();
    workspace::Snapshot after = item->proposal.after();
    if (before.is_directory()) continue;
    if (before.whole) before.size = before.content.size();
    after.size = after.content.size();
    print_patch(
        differ.text(review.name_of(*item), before, after, workspace::Differ::Binary::shown));
  }
  flush_output();
  if (review.items.empty()) say("no changes are held");
  return 0;
}

void require_choice(const Options& options, const char* verb) {
  if (options.all == options.paths.empty()) return;
  throw sys::Error(options.all ? "--all takes no paths" : fmt::format("which changes to {}?", verb),
                   fmt::format("name their paths, or: devbox changes {} --all", verb));
}

/// Throws if two profiles hold different versions of one file.
void require_one_version(const Review& review) {
  std::map<Path, const Review::Item*> seen;
  for (const Review::Item& item : review.items) {
    const Review::Item& first = *seen.emplace(item.proposal.change().path, &item).first->second;
    if (&first == &item) continue;
    throw sys::Error(fmt::format("the profiles {} and {} both hold a change to {}", first.profile,
                                 item.profile, review.name_of(item)),
                     "choose one with --profile");
  }
}

int accept(const Options& options) {
  require_choice(options, "accept");
  Review review(options);
  require_one_version(review);
  workspace::SeenChanges seen(review.locations.project_state);
  int status = 0;
  std::size_t accepted = 0;
  for (Review::Item& item : review.items) {
    const std::string name = review.name_of(item);
    const Path& path = item.proposal.change().path;
    try {
      if (seen.has_changed(item.profile, item.proposal.change()))
        throw sys::Error("the sandbox has written it since the last diff",
                         "see: devbox changes diff");
      if (item.proposal.is_conflict() && !review.is_named(path))
        throw sys::Error("you have changed it since", "to replace your version, name the file");
      const Path copy = item.proposal.accept(item.stand_in);
      seen.forget(item.profile, item.proposal.change());
      ++accepted;
      if (!copy.empty()) say(fmt::format("your earlier {} is kept as {}", name, copy.native()));
      if (path.filename() == config::project_file_name)
        say("to put its grants in force: devbox trust");
    } catch (const sys::Error& error) {
      say(fmt::format("{} stays held: {}{}{}", name, error.what(),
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
  workspace::SeenChanges seen(review.locations.project_state);
  for (Review::Item& item : review.items) {
    item.gate.held().drop(item.proposal.change().path);
    seen.forget(item.profile, item.proposal.change());
  }
  say(fmt::format("dropped {} change{}", review.items.size(), review.items.size() == 1 ? "" : "s"));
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
