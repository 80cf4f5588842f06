#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "audit/review/findings.hpp"
#include "audit/show/summary.hpp"
#include "config/policy/network_policy.hpp"

namespace devbox::audit {

/// What a user is told of a run's traffic when it ends.
class RunSummary {
 public:
  /// `policy` is the one in force at the end, and must outlive the summary.
  RunSummary(const config::NetworkPolicy& policy, std::set<std::string> known_hosts)
      : policy_(policy), findings_(std::move(known_hosts)) {}

  void add(const Record& record);

  /// A few lines, not yet inert. None for a run without traffic.
  std::vector<std::string> lines() const;
  /// Whether those have a `devbox allow` line.
  bool suggests_rules() const;
  /// The hosts that were reached and not known, in the order of their first use.
  const std::vector<std::string>& new_hosts() const { return findings_.new_hosts(); }
  const Totals& totals() const { return totals_; }
  /// Denials other than of telemetry.
  std::uint64_t unexpected_denials() const { return totals_.denied - telemetry_; }

 private:
  struct Denials {
    std::uint64_t count = 0;
    std::vector<std::string> commands;  ///< The first one, and those that `rules` are for.
    std::vector<std::string> rules;     ///< Those that would let them through.
    std::string advice;                 ///< For want of such a rule.
  };

  void add_rule(Denials& denials, const Record& record) const;
  std::string advice_for(const Record& record) const;
  void add_denials(std::vector<std::string>& lines) const;

  const config::NetworkPolicy& policy_;
  Findings findings_;
  Totals totals_;
  std::uint64_t left_ = 0;  ///< Requests that were allowed, if only until a deny cut them.
  std::uint64_t learned_ = 0;
  std::uint64_t telemetry_ = 0;
  std::set<std::string> telemetry_hosts_;
  bool mode_has_no_egress_ = false;
  std::map<std::pair<std::string, std::string>, Denials> denials_;  ///< By host and reason.
};

}  // namespace devbox::audit
