#include "config/policy/rule_search.hpp"

#include <algorithm>

#include "config/policy/path_readings.hpp"

namespace devbox::config {
namespace {

bool is_web(const Access& access) {
  return access.protocol == Protocol::http || access.protocol == Protocol::https;
}

std::string_view path_of(const Access& access) {
  const std::string_view path = access.target.substr(0, access.target.find('?'));
  return path.empty() ? "/" : path;
}

}  // namespace

Verdict by_rule(Reason reason, const Rule& rule) {
  return {reason == Reason::allow_rule, reason, rule.text, rule.source};
}

std::optional<Verdict> find_denial(const RuleIndex& list, const Access& access) {
  const RuleIndex::Outlook outlook = list.look_up(access);
  if (outlook.match != nullptr) return by_rule(Reason::deny_rule, *outlook.match);
  if (!is_web(access) && outlook.partial != nullptr) {
    return by_rule(Reason::not_inspectable, *outlook.partial);
  }
  const std::string_view path = path_of(access);
  if (outlook.by_path == nullptr || path == "*") return std::nullopt;
  const auto denial_of = [&](std::string_view reading) {
    const Rule* rule = list.match_path(access, reading, true);
    return rule != nullptr ? std::optional(by_rule(Reason::deny_rule, *rule)) : std::nullopt;
  };
  if (is_plain_path(path)) return denial_of(path);
  const auto readings = path_readings(path, Stars::literal);
  if (!readings) return by_rule(Reason::ambiguous_path, *outlook.by_path);
  for (const std::string& reading : *readings) {
    if (const auto denial = denial_of(reading)) return denial;
  }
  return std::nullopt;
}

Verdict find_permission(const RuleIndex& list, const Access& access) {
  const RuleIndex::Outlook outlook = list.look_up(access);
  if (outlook.match != nullptr) return by_rule(Reason::allow_rule, *outlook.match);
  const Verdict none{false, Reason::no_rule, {}, {}, outlook.partial != nullptr};
  if (outlook.by_path == nullptr) return none;
  const std::string_view path = path_of(access);
  const bool plain = is_plain_path(path);
  const Rule* rule = plain ? list.match_path(access, path, true)
                           : list.match_path(access, spell_path(path, Stars::literal), true);
  if (rule == nullptr) return none;
  if (plain) return by_rule(Reason::allow_rule, *rule);
  const auto readings = path_readings(path, Stars::literal);
  const bool all = readings && std::ranges::all_of(*readings, [&](const std::string& reading) {
                     return list.match_path(access, reading, false) != nullptr;
                   });
  return by_rule(all ? Reason::allow_rule : Reason::ambiguous_path, *rule);
}

}  // namespace devbox::config
