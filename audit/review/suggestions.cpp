#include "audit/review/suggestions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "config/policy/hints.hpp"
#include "config/policy/path_readings.hpp"
#include "config/policy/rule.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

/// More names than this in one place of a path are taken for ids.
constexpr std::size_t most_read_names = 8;
constexpr std::size_t most_written_names = 64;

bool can_be_a_rule(const std::string& text) try {
  config::Rule::parse(text);
  return true;
} catch (const sys::Error&) {
  return false;
}

/// A pattern for each path that an origin could take `target` for, since each needs a rule.
std::vector<std::string> patterns_for(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  const bool is_cut = path.ends_with("…");
  if (is_cut) path = path.substr(0, path.rfind('/') + 1);
  if (!path.starts_with('/')) return {};
  auto patterns =
      config::path_readings(path, config::Stars::literal).value_or(std::vector<std::string>());
  for (std::string& pattern : patterns) {
    pattern = config::without_ids(pattern) + (is_cut ? "**" : "");
    if (pattern == "/") pattern = "/*";  // A rule's bare slash is the whole site.
  }
  return patterns;
}

}  // namespace

void Suggestions::Node::add(std::span<const std::string_view> segments, std::uint64_t requests,
                            std::size_t most) {
  Node branch{.count = requests};
  for (const std::string_view segment : segments | std::views::reverse) {
    Node parent;
    parent.children.emplace(segment, std::move(branch));
    branch = std::move(parent);
  }
  merge(std::move(branch), most);
}

void Suggestions::Node::merge(Node other, std::size_t most) {
  if (other.count) count = count.value_or(0) + *other.count;
  for (auto& [segment, child] : other.children) {
    children[is_general && segment != "**" ? "*" : segment].merge(std::move(child), most);
  }
  if (!is_general && (other.is_general || children.size() > most)) generalise(most);
}

void Suggestions::Node::generalise(std::size_t most) {
  is_general = true;
  merge({.children = std::exchange(children, {})}, most);
}

void Suggestions::Node::list(const std::string& path,
                             std::map<std::string, std::uint64_t>& paths) const {
  if (count) paths[path] += *count;
  for (const auto& [segment, child] : children)
    child.list(fmt::format("{}/{}", path, segment), paths);
}

bool Suggestions::add_operations(const config::Access& access, std::uint64_t count) {
  const std::string place = config::api_of(access.operations.words) ? endpoint_for(access) : "";
  if (place.empty() || access.operations.read.empty()) return false;
  const std::string scheme = access.protocol == config::Protocol::http ? "http://" : "https://";
  const auto with_scheme = [&](const std::string& rule) {
    return rule.starts_with('@') || rule.starts_with("GET,") ? rule : scheme + rule;
  };
  Endpoint& endpoint = endpoints_[scheme + place];
  const std::vector<std::string_view> words = access.operations.significant();
  if (words.empty()) {
    const bool is_push = config::api_of(access.operations.words) == config::Api::git;
    endpoint.handshakes += count;
    endpoint.rule = with_scheme(is_push ? hint_for(access, false) : place);
  }
  config::Access one = access;
  for (const std::string_view word : words) {
    one.operations.words = word;
    whole_[with_scheme(hint_for(one, true))] += count;
    endpoint.has_operations = true;
  }
  return true;
}

void Suggestions::add(const config::Access& access, std::uint64_t count) {
  const auto preset = std::ranges::find_if(presets_, [&](const Preset& candidate) {
    return candidate.policy->evaluate(access).allowed;
  });
  if (preset == presets_.end() && add_operations(access, count)) return;
  const std::string host = rule_for(access, false);
  const std::string hint = preset != presets_.end() ? preset->name : hint_for(access, false);
  if (preset != presets_.end() || hint.starts_with("@github-push") || access.method.empty()) {
    whole_[access.method.empty() && preset == presets_.end() ? host : hint] += count;
    return;
  }
  const bool reads = access.method == "GET" || access.method == "HEAD";
  const std::string start =
      fmt::format("{} {}://{}", reads ? "GET,HEAD" : access.method, name(access.protocol), host);
  const std::vector<std::string> patterns = patterns_for(access.target);
  const auto can_be_spelled = [&](const std::string& path) { return can_be_a_rule(start + path); };
  if (patterns.empty() || !std::ranges::all_of(patterns, can_be_spelled)) {
    left_out_ += count;
    return;
  }
  for (const std::string& pattern : patterns) {
    trees_[start].add(sys::split(std::string_view(pattern).substr(1), '/'), count,
                      reads ? most_read_names : most_written_names);
  }
}

std::map<std::string, std::uint64_t> Suggestions::rules() const {
  std::map<std::string, std::uint64_t> rules = whole_;
  for (const auto& [place, endpoint] : endpoints_) {
    if (!endpoint.has_operations) rules[endpoint.rule] += endpoint.handshakes;
  }
  for (const auto& [start, tree] : trees_) tree.list(start, rules);
  return rules;
}

}  // namespace devbox::audit
