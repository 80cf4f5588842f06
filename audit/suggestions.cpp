#include "audit/suggestions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/policy/path_readings.hpp"
#include "config/policy/rule.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

/// A host that is used in more places than this gets one rule for all its paths.
constexpr std::size_t most_branches = 3;

std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool can_be_a_rule(const std::string& text) try {
  config::Rule::parse(text);
  return true;
} catch (const sys::Error&) {
  return false;
}

}  // namespace

void Suggestions::Branch::merge(const Branch& other) {
  methods.insert(other.methods.begin(), other.methods.end());
  if (count == 0) path = other.path;
  count += other.count;
  varies = varies || other.varies || path != other.path;
  if (!varies) return;
  if (path.ends_with('/')) path.pop_back();
  while (!path.empty() && !(other.path + "/").starts_with(path + "/")) path = directory_of(path);
}

void Suggestions::add(const config::Access& access, std::uint64_t count) {
  const auto preset = std::ranges::find_if(
      presets_, [&](const Preset& candidate) { return candidate.policy->judge(access).allowed; });
  const std::string host = rule_for(access, false);
  if (preset != presets_.end() || access.method.empty()) {
    whole_[preset != presets_.end() ? preset->name : host] += count;
    return;
  }
  // A rule for the whole host would allow far more than a method that no rule can spell.
  if (!can_be_a_rule(fmt::format("{} {}", access.method, host))) return;
  const bool reads = access.method == "GET" || access.method == "HEAD";
  const std::string_view target = access.target.substr(0, access.target.find('?'));
  Branch one{.methods = {std::string(access.method)}, .count = count};
  if (reads) one.methods = {"GET", "HEAD"};
  // A rule for a path that origins read in several ways would not match it; nor one for a cut path.
  const auto readings = config::path_readings(target, config::Stars::literal);
  one.varies = !target.starts_with('/') || target.ends_with("…") || !readings;
  if (!one.varies) one.path = readings->front();
  // What is read today is rarely all that is read tomorrow.
  if (reads && !directory_of(one.path).empty()) {
    one.path = directory_of(one.path);
    one.varies = true;
  }
  for (const std::string& reading : readings.value_or(std::vector<std::string>())) {
    if (readings->size() > 1) one.merge({.path = reading});
  }

  auto& branches = branches_[{host, reads}];
  branches[branches.contains("") ? "" : one.path.substr(0, one.path.find('/', 1))].merge(one);
  if (branches.size() > most_branches || (branches.size() > 1 && branches.contains(""))) {
    Branch all{.varies = true};
    for (const auto& [segment, branch] : branches) all.merge(branch);
    all.path.clear();
    branches = {{"", all}};
  }
}

std::map<std::string, std::uint64_t> Suggestions::rules() const {
  std::map<std::string, std::uint64_t> rules = whole_;
  for (const auto& [key, branches] : branches_) {
    for (const auto& [segment, branch] : branches) {
      const std::string path =
          branch.varies && !branch.path.empty() ? branch.path + "/**" : branch.path;
      const std::string anywhere = fmt::format("{} {}", fmt::join(branch.methods, ","), key.first);
      const std::string rule = can_be_a_rule(anywhere + path) ? anywhere + path : anywhere;
      if (can_be_a_rule(rule)) rules[config::Rule::parse(rule).canonical()] += branch.count;
    }
  }
  return rules;
}

}  // namespace devbox::audit
