#include "runtime/approvals/rule_change.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "audit/show/units.hpp"
#include "config/data/builtin.hpp"
#include "config/load/loader.hpp"
#include "config/policy/network_policy.hpp"
#include "config/policy/operation_rules.hpp"
#include "runtime/approvals/rule_conflict.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/log/events.hpp"

namespace devbox::runtime {
namespace {

using config::List;

/// A project's file also governs the projects below it.
std::vector<LiveRun> runs_concerned(Keep keep, const config::Locations& locations) {
  if (keep == Keep::in_live_runs) return live_runs(locations);
  std::vector<LiveRun> runs = live_runs(locations, Runs::of_user);
  if (keep == Keep::in_user_config) return runs;
  const std::vector<LiveRun> own = live_runs(locations);
  std::erase_if(runs, [&](const LiveRun& run) {
    if (std::ranges::count(own, run.id, &LiveRun::id) > 0) return false;
    try {
      const auto info = run.call(to_run::GetStatus{}, std::chrono::seconds(1));
      return !info || !sys::is_within(info->project, locations.project);
    } catch (const sys::Error&) {
      return true;
    }
  });
  return runs;
}

/// A run that does not answer is suspended, and its sandbox with it.
std::vector<std::string> digests_in_force(const config::Locations& locations) {
  std::vector<std::string> digests;
  for (const LiveRun& run : live_runs(locations)) {
    try {
      if (const auto digest = run.call(to_run::GetDigest{})) digests.push_back(*digest);
    } catch (const sys::Error&) {
      continue;
    }
  }
  return digests;
}

/// Returns how many of `runs` confirmed the call.
std::uint64_t tell(const std::vector<LiveRun>& runs, const auto& call, RuleChange& change) {
  std::uint64_t reached = 0;
  for (const LiveRun& run : runs) {
    try {
      const auto reply = run.call(call);
      if (!reply) continue;
      ++reached;
      for (const auto& warning : *reply) change.lines.push_back("run " + run.id + " " + warning);
    } catch (const sys::Error& error) {
      change.lines.push_back(fmt::format("{}; {}", error.what(), error.remedy()));
      change.reached_all = false;
    }
  }
  return reached;
}

/// Why an allow rule will not do what it says at the next launch, if it will not.
std::string conflict_in_files(const std::string& text, const config::Locations& locations) try {
  if (std::ranges::count(config::builtin_names("presets"), text) > 0) {
    return "but that is a host's name; for the preset: devbox allow @" + text;
  }
  const config::NetworkPolicy policy(config::load_settings(locations, {}).network);
  const std::string note = config::note_on_wider_rule(text, policy.settings().allow);
  if (!note.empty()) return "but " + note;
  const auto found = find_conflict(text, policy);
  return found ? "but " + found->cause + " " + found->remedy : "";
} catch (const sys::Error&) {
  return {};  // The next launch reports a file that does not load.
}

std::string note_on_query(const std::string& text) {
  const config::Rule rule = config::Rule::parse(text);
  return fmt::format("a rule cannot match a query, so this one covers {} {}{}",
                     rule.path.empty() ? "every path and query of" : "every query of",
                     rule.host.url_text(), rule.path);
}

}  // namespace

std::vector<std::string> reload_live_runs(const config::Locations& locations) {
  RuleChange change;
  if (const auto reached =
          tell(runs_concerned(Keep::in_project, locations), to_run::Reload{}, change)) {
    change.lines.insert(change.lines.begin(),
                        "passed the rules to " + audit::counted(reached, "live run"));
  }
  return change.lines;
}

RuleChange remove_rules(List list, const std::vector<std::string>& typed, Keep keep,
                        const config::Locations& locations) {
  std::vector<std::string> rules;
  std::ranges::transform(typed, std::back_inserter(rules), config::spelling);
  std::vector<std::string> places;
  if (keep != Keep::in_live_runs) {
    const config::Saved saved =
        keep == Keep::in_project
            ? config::save_to_project(list, rules, locations, digests_in_force(locations),
                                      config::Edit::remove)
            : config::save_to_user(list, rules, locations, config::Edit::remove);
    places.push_back(display_path(saved.file, locations));
  }
  RuleChange change;
  const std::uint64_t reached =
      tell(runs_concerned(keep, locations), to_run::RemoveRules{list, rules}, change);
  if (reached > 0 || !change.reached_all) places.push_back(audit::counted(reached, "live run"));
  if (places.empty()) {
    throw sys::Error("this project has no live run to take the rule from", "leave out --once");
  }
  const std::string done = fmt::format("{} {}: removed from {}", name(list), fmt::join(rules, ", "),
                                       fmt::join(places, " and "));
  record_event(locations, audit::events::policy, done);
  change.lines.insert(change.lines.begin(), done);
  return change;
}

RuleChange change_rules(List list, const std::vector<std::string>& typed, Keep keep,
                        const config::Locations& locations) {
  std::vector<std::string> rules;
  rules.reserve(typed.size());
  for (const std::string& text : typed) rules.push_back(tidy_rule(list, text, locations));
  std::string done = fmt::format("{} {}: ", name(list), fmt::join(rules, ", "));
  if (keep != Keep::in_live_runs) {
    const config::Saved saved =
        keep == Keep::in_project
            ? config::save_to_project(list, rules, locations, digests_in_force(locations))
            : config::save_to_user(list, rules, locations);
    done += (saved.changed ? "saved to " : "already in ") + display_path(saved.file, locations);
  }

  RuleChange change;
  const to_run::AddRules call{list, keep != Keep::in_live_runs, rules};
  const std::uint64_t reached = tell(runs_concerned(keep, locations), call, change);
  if (keep == Keep::in_live_runs && reached == 0 && change.reached_all) {
    throw sys::Error("this project has no live run to apply the rule to",
                     fmt::format("save it instead, or start a run with --{}", name(list)));
  }
  if (reached > 0 || keep == Keep::in_live_runs) {
    done += (keep == Keep::in_live_runs ? "not saved, in force in " : ", in force in ") +
            audit::counted(reached, "live run");
  }
  record_event(locations, audit::events::policy, done);
  change.lines.insert(change.lines.begin(), done);
  for (const std::string& text : typed) {
    if (text.find('?') != text.npos) change.lines.push_back(note_on_query(text));
  }
  for (const std::string& rule : rules) {
    std::string conflict = list == List::allow ? conflict_in_files(rule, locations) : "";
    if (!conflict.empty()) change.lines.push_back(std::move(conflict));
  }
  return change;
}

}  // namespace devbox::runtime
