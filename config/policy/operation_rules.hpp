#pragma once

#include <list>
#include <optional>
#include <span>

#include "config/policy/rule_index.hpp"

namespace devbox::config {

/// The rules of one list that end in an operation. Threads may share it.
class OperationRules {
 public:
  /// `rules` must outlive it.
  OperationRules(std::span<const Rule> rules, RuleIndex::Sense sense);

  bool empty() const { return endpoints_.empty(); }
  /// Adds the APIs as which these rules need `access` read.
  void add_apis(const Access& access, ApiSet& apis) const;

  /// For denies: one matching operation is enough, and so is a request that was not read.
  std::optional<Verdict> find_denial(const Access& access) const;
  /// For allows: every operation needs a rule. Nothing if none is for this method and path.
  std::optional<Verdict> find_permission(const Access& access) const;

 private:
  /// The rules that differ only in their patterns.
  struct Endpoint {
    Endpoint(const Rule& rule, RuleIndex::Sense sense);
    const Rule* rule_for(std::string_view word) const;

    const Rule& first;
    Api api;
    std::vector<Rule> places;  ///< The methods and paths at which the API is spoken.
    RuleIndex index;
    std::vector<std::pair<OperationPattern, const Rule*>> patterns;
  };

  /// Those whose places cover `access`, or might.
  std::vector<std::pair<const Endpoint*, Verdict>> endpoints_at(const Access& access) const;

  RuleIndex::Sense sense_;
  std::list<Endpoint> endpoints_;
  std::unordered_map<std::string_view, std::vector<const Endpoint*>> by_host_;
};

/// Whether one of `allow` names operations of `api` within the host and path of `wide`. A rule that
/// devbox would add unasked gives way to that.
bool is_narrowed(const Rule& wide, Api api, std::span<const Rule> allow);

/// One line for each rule of `allow` with operations that limits nothing, since another allows its
/// endpoint whole.
std::vector<std::string> notes_on_wider_rules(std::span<const Rule> allow);
/// The first of those that names the rule `text`, on either side. Empty if none does.
std::string note_on_wider_rule(std::string_view text, std::span<const Rule> allow);

}  // namespace devbox::config
