#include <fmt/core.h>

#include <algorithm>

#include "audit/review/advice.hpp"
#include "audit/review/suggestions.hpp"
#include "audit/show/units.hpp"
#include "cli/console.hpp"
#include "cli/log_selection.hpp"
#include "cli/policy.hpp"
#include "config/schema/presets.hpp"
#include "runtime/approvals/rule_change.hpp"
#include "runtime/log/run_policies.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Options {
  SelectionFlags selection;
  bool write = false;
};

/// Those that take no argument, the ones with the fewest rules first.
std::vector<audit::Suggestions::Preset> presets(const config::Locations& locations) {
  std::multimap<std::size_t, audit::Suggestions::Preset> by_size;
  for (const std::string& name : config::preset_names(locations)) {
    config::NetworkSettings settings{.mode = config::Mode::allow};
    const std::string text = fmt::format("@{}", name);
    try {
      add_rule(settings, config::List::allow, text, text, locations);
    } catch (const sys::Error&) {
      continue;
    }
    by_size.insert(
        {settings.allow.size(), {text, std::make_shared<config::NetworkPolicy>(settings)}});
  }
  std::vector<audit::Suggestions::Preset> sorted;
  sorted.reserve(by_size.size());
  for (auto& [size, preset] : by_size) sorted.push_back(std::move(preset));
  return sorted;
}

int suggest(const Options& options) {
  // Another repository that was once at this path must not get a say in this one's rules.
  const Selection selection(options.selection, runtime::Related::repository);
  const config::Locations& locations = selection.locations;
  const audit::FilterFlags& flags = options.selection.filter;
  // What was denied may have been an attack, so it is not turned into rules unasked.
  const bool of_denials = flags.denied || !flags.decision.empty();
  runtime::RunPolicies policies(locations, selection.directories);
  std::optional<audit::Suggestions> suggestions;
  std::uint64_t left_out = 0;
  selection.read([&](const audit::Record& record) {
    const auto past = audit::PastAccess::of(record);
    if (!past || record.reason == "telemetry") return;
    if (past->rule_to_allow(policies.of(record.run).rules).empty()) return;
    if (!record.allowed && !of_denials) {
      left_out += record.count;
      return;
    }
    if (!suggestions) suggestions.emplace(presets(locations));
    suggestions->add(past->access(), record.count);
  });

  std::vector<std::string> rules;
  if (suggestions) {
    for (const auto& [rule, count] : suggestions->rules()) {
      fmt::print("{:<48}  # {}\n", sys::printable(rule), audit::counted(count, "request"));
      rules.push_back(rule);
    }
    flush_output();
    if (const std::uint64_t count = suggestions->left_out(); count > 0) {
      say(audit::counted(count, "request") + " left out: no rule can spell the method or path");
    }
  }
  if (left_out > 0) say(audit::counted(left_out, "denial") + " left out: --denied takes those");
  if (rules.empty()) {
    say("nothing to suggest; to find what a command needs, run it with --learn");
  } else if (!options.write) {
    say("to save these rules, add --write");
  } else {
    const runtime::RuleChange done =
        runtime::change_rules(config::List::allow, rules, runtime::Keep::in_project, locations);
    for (const std::string& line : done.lines) say(line);
    return done.reached_all ? 0 : 1;
  }
  return 0;
}

}  // namespace

void declare_policy_suggest(Command& command) {
  const auto options = std::make_shared<Options>();
  command.flag("--write", options->write, "Save the rules to the project");
  declare_filter_flags(command, options->selection);
  command.example("devbox run --learn make && devbox policy suggest --run last");
  command.action([options] { return suggest(*options); });
}

}  // namespace devbox::cli
