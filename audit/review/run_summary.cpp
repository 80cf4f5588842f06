#include "audit/review/run_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "audit/review/advice.hpp"
#include "audit/show/units.hpp"
#include "config/policy/network_settings.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t shown_findings = 5;  // Of each kind.
constexpr std::size_t shown_denials = 8;
constexpr std::size_t shown_rules = 4;
constexpr std::size_t most_hosts = 10'000;

std::string shortened(const std::string& text, std::size_t most) {
  return text.size() <= most ? text : text.substr(0, most) + "...";
}

void add_command(std::vector<std::string>& commands, const Record& record) {
  std::string command = shortened(record.command, 60);
  if (!command.empty() && std::ranges::count(commands, command) == 0)
    commands.push_back(std::move(command));
}

}  // namespace

/// One host may need several: for other ports, or for other paths where the policy limits it.
void RunSummary::add_rule(Denials& denials, const Record& record) const {
  if (denials.rules.size() == shown_rules || !rules_can_help(policy_)) return;
  const auto past = PastAccess::of(record);
  const std::string rule = past ? past->rule_to_allow(policy_) : "";
  if (rule.empty()) return;
  std::string word = sys::shell_word(rule);
  if (std::ranges::count(denials.rules, word) > 0) return;
  denials.rules.push_back(std::move(word));
  add_command(denials.commands, record);
}

std::string RunSummary::advice_for(const Record& record) const {
  const auto past = PastAccess::of(record);
  if (past && record.reason != "private_address" && past->judged_by(policy_).allowed) {
    return "allowed since";
  }
  if (record.reason == "deny_rule") return fmt::format("by the rule \"{}\"", record.rule);
  if (record.reason == reasons::over_budget)
    return record.detail + ". To send more, raise that limit";
  if (record.reason == "mode" && !rules_can_help(policy_)) return "by the network mode";
  return shortened(record.detail.empty() ? record.reason : record.detail, 200);
}

void RunSummary::add(const Record& record) {
  if (is_notice(record)) return;
  totals_.add(record);
  findings_.add(record);
  if (record.allowed || record.bytes_sent() + record.bytes_down > 0) left_ += record.count;
  if (record.allowed) {
    if (record.reason == reasons::learned) learned_ += record.count;
  } else if (is_about_secret(record) || is_package_refusal(record)) {
    return;  // It leads the summary, as a finding.
  } else if (record.reason == "telemetry") {
    telemetry_ += record.count;
    if (telemetry_hosts_.size() < most_hosts) telemetry_hosts_.insert(record.host);
  } else if (std::pair key(record.host, record.reason);
             denials_.size() < most_hosts || denials_.contains(key)) {
    Denials& denials = denials_[std::move(key)];
    if (denials.count == 0) {
      denials.advice = advice_for(record);
      add_command(denials.commands, record);
    }
    add_rule(denials, record);
    denials.count += record.count;
    mode_has_no_egress_ = mode_has_no_egress_ || record.reason == "mode";
  }
}

void RunSummary::add_denials(std::vector<std::string>& lines) const {
  // Names that may carry data get no allow line, and must not crowd out the denials that do.
  decltype(denials_) folded;
  for (const auto& [key, denials] : denials_) {
    const std::string domain = findings_.odd_domain_of(key.first);
    if (domain.empty()) {
      folded[key] = denials;
      continue;
    }
    Denials& below = folded[{"odd names below " + domain, ""}];
    if (below.count == 0) below.commands = denials.commands;
    below.advice = "devbox logs --run last --host " + sys::shell_word("*." + domain);
    below.count += denials.count;
  }
  // The rarest come first: one denial matters more than a thousand retries.
  std::vector<std::pair<std::pair<std::string, std::string>, Denials>> sorted(folded.begin(),
                                                                              folded.end());
  std::ranges::stable_sort(sorted, {}, [](const auto& entry) { return entry.second.count; });
  sorted.resize(std::min(sorted.size(), shown_denials));
  for (const auto& [key, denials] : sorted) {
    lines.push_back(fmt::format(
        "denied {} ({}x{}{}): {}", key.first.empty() ? "a request" : key.first, denials.count,
        denials.commands.empty() ? "" : ", ", fmt::join(denials.commands, ", "),
        denials.rules.empty() ? denials.advice
                              : fmt::format("devbox allow {}", fmt::join(denials.rules, " "))));
  }
  if (folded.size() > sorted.size()) {
    lines.push_back(fmt::format("and {} more: devbox logs --run last --denied --summary",
                                folded.size() - sorted.size()));
  }
}

bool RunSummary::suggests_rules() const {
  return std::ranges::any_of(denials_, [&](const auto& entry) {
    return !entry.second.rules.empty() && findings_.odd_domain_of(entry.first.first).empty();
  });
}

std::vector<std::string> RunSummary::lines() const {
  std::vector<std::string> lines;
  std::map<Finding::Kind, std::size_t> listed;
  std::size_t left_out = 0;
  for (Finding& finding : findings_.list()) {
    if (++listed[finding.kind] > shown_findings) {
      ++left_out;
    } else {
      lines.push_back(std::move(finding.text));
    }
  }
  if (left_out > 0)
    lines.push_back(fmt::format("and {} more findings: devbox report --run last", left_out));
  if (left_ > 0) {
    lines.push_back(fmt::format("{}, {} sent, {} received", counted(left_, "request"),
                                bytes_text(totals_.bytes_sent()), bytes_text(totals_.bytes_down)));
  }
  if (learned_ > 0) {
    lines.push_back(fmt::format("{} passed only by learning: devbox policy suggest",
                                counted(learned_, "request")));
  }
  add_denials(lines);
  if (mode_has_no_egress_) {
    const std::string& source = policy_.settings().mode_source;
    lines.push_back("this run's mode had no way out: " +
                    (!rules_can_help(policy_) ? fmt::format("no flag or rule lifts it ({})", source)
                                              : "rules take effect with --proxy"));
  }
  if (telemetry_ > 0) {
    lines.push_back(fmt::format("denied optional traffic, as expected ({}x): {}", telemetry_,
                                some_of({telemetry_hosts_.begin(), telemetry_hosts_.end()})));
  }
  return lines;
}

}  // namespace devbox::audit
