#include "config/policy/hints.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>

#include "config/data/builtin.hpp"
#include "config/json.hpp"
#include "config/limits.hpp"
#include "config/policy/network_policy.hpp"
#include "config/policy/path_readings.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

/// Whether `word`, which has only letters and digits, is too unlike language to be a name.
bool is_random(std::string_view word) {
  enum Kind { digit, capital, small };
  std::size_t changes = 0;  // That a name has few of: to a digit and from one.
  std::size_t rare = 0;
  std::size_t consonants = 0;
  std::size_t most_consonants = 0;
  std::optional<Kind> before;
  for (const char c : word) {
    const Kind kind = c <= '9' ? digit : c <= 'Z' ? capital : small;
    const auto is_in = [&](std::string_view letters) {
      return letters.find(static_cast<char>(c | ' ')) != letters.npos;
    };
    if (before && kind != *before && (kind == digit || *before == digit)) ++changes;
    if (kind != digit && is_in("jqxz")) ++rare;
    if (kind == capital && before == small) consonants = 0;
    consonants = kind == digit || is_in("aeiouy") ? 0 : consonants + 1;
    most_consonants = std::max(most_consonants, consonants);
    before = kind;
  }
  return word.size() >= 12 && (changes >= 3 || rare >= 3 || most_consonants >= 6 ||
                               (rare > 0 && most_consonants + rare >= 6));
}

bool has_random_word(std::string_view segment) {
  std::string words(segment);
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return std::ranges::any_of(sys::split(words, ' '), is_random);
}

bool is_id(std::string_view segment) {
  const auto count = [&](char low, char high) {
    return std::ranges::count_if(segment, [&](char c) { return c >= low && c <= high; });
  };
  const auto size = std::ssize(segment);
  const auto digits = count('0', '9');
  const auto capitals = count('A', 'Z');
  const bool is_censored = segment.find("redacted") != segment.npos;
  const bool is_hex = digits + count('a', 'f') + count('-', '-') == size;
  return is_censored || (digits > 0 && digits == size) || (size >= 7 && is_hex && digits > 0) ||
         (size >= 8 && digits > 0 && capitals > 0) || (size >= 10 && digits * 3 >= size) ||
         (size >= 16 && (digits > 1 || capitals * 4 > size)) || size >= 40 ||
         has_random_word(segment);
}

struct Preset {
  std::string name;
  std::unique_ptr<const NetworkPolicy> policy;
};

/// The rules that a preset has wherever it is used: those for npm's own registry among them.
std::vector<Rule> fixed_rules(std::string_view name) {
  const Document document(std::string(name), std::string(find_builtin("presets", name)->text));
  const Json* network = document.root().find("network");
  const Json* allow = network != nullptr ? network->find("allow") : nullptr;
  if (allow == nullptr || document.source().find("{repository}") != std::string::npos) return {};
  constexpr std::string_view registry = "{registry}";
  std::vector<Rule> rules;
  for (const Json& item : allow->items) {
    std::string text = item.text;
    if (const std::size_t at = text.find(registry); at != text.npos && name == "npm") {
      text.replace(at, registry.size(), "https://registry.npmjs.org");
    }
    if (text.find_first_of("{@") == text.npos) rules.push_back(Rule::parse(text));
  }
  return rules;
}

/// By their number of rules.
const std::multimap<std::size_t, Preset>& presets() {
  static const auto all = [] {
    std::multimap<std::size_t, Preset> made;
    for (const std::string_view name : builtin_names("presets")) {
      const NetworkSettings settings{.mode = Mode::allow, .allow = fixed_rules(name)};
      made.emplace(settings.allow.size(),
                   Preset{fmt::format("@{}", name), std::make_unique<NetworkPolicy>(settings)});
    }
    return made;
  }();
  return all;
}

/// The repository's path, if `access` is a step of git's push over HTTP.
std::string_view pushed_repository(const Access& access) {
  for (const std::string_view end : {"/git-receive-pack", "/info/refs?service=git-receive-pack"}) {
    if (!access.target.ends_with(end)) continue;
    const std::string_view path = access.target.substr(0, access.target.size() - end.size());
    const bool is_plain = sys::lowercase(path).find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyz0123456789._-/") == std::string::npos;
    if (is_plain && path.starts_with('/') && is_plain_path(path)) return path;
  }
  return {};
}

/// A rule for very many operations keeps the first of them.
std::string shortened(std::string rule) {
  rule.resize(std::min(rule.find(' ', limits::logged_text_bytes), rule.size()));
  return rule;
}

/// `@github-pr`, for the query with which gh starts on a repository.
std::string pull_request_preset(const Access& access, const std::vector<std::string_view>& words) {
  constexpr std::string_view start = "graphql:query.repository/";
  if (access.host.text() != "api.github.com" || words.size() != 1 || !words[0].starts_with(start))
    return {};
  return fmt::format("@github-pr:{}", words[0].substr(start.size()));
}

}  // namespace

std::string without_ids(std::string_view path) {
  std::string pattern;
  for (const std::string_view segment : sys::split(path, '/')) {
    // Some origins take an escaped slash for a real one.
    const bool is_one_segment = sys::lowercase(segment).find("%2f") == std::string::npos;
    pattern.append(!is_id(segment) ? segment : is_one_segment ? "*" : "**") += '/';
  }
  pattern.pop_back();
  return pattern;
}

std::string endpoint_for(const Access& access) {
  const std::string_view repository = pushed_repository(access);
  std::string_view path = access.target.substr(0, access.target.find('?'));
  if (!repository.empty()) path = repository;
  if (!path.starts_with('/')) return {};
  try {
    const std::string spelled = spell_path(path, Stars::literal);
    return Rule::parse(rule_for(access, false) +
                       (repository.empty() ? without_ids(spelled) : spelled))
        .canonical();
  } catch (const sys::Error&) {
    return {};
  }
}

std::string plain_hint_for(const Access& access, bool narrow) {
  std::vector<std::string_view> words = access.operations.significant();
  // A rule for the bare path would hide that it allows every tool.
  if (words.empty() && api_of(access.operations.words) == Api::mcp) words = {"tool:*"};
  if (narrow && !words.empty()) {
    const std::string endpoint = endpoint_for(access);
    return fmt::format("{} {}", endpoint.empty() ? rule_for(access, false) : endpoint,
                       fmt::join(words, " "));
  }
  std::string text = rule_for(access, narrow);
  const std::size_t path = text.find('/', text.find(' '));
  return path == text.npos ? text : text.substr(0, path) + without_ids(text.substr(path));
}

std::string hint_for(const Access& access, bool narrow) {
  const std::vector<std::string_view> words = access.operations.significant();
  if (std::string preset = pull_request_preset(access, words); !preset.empty()) return preset;
  if (const std::string_view repository = pushed_repository(access); !repository.empty()) {
    const std::string host = rule_for(access, false);
    const bool is_github = host == "github.com" && std::ranges::count(repository, '/') == 2;
    const bool is_one_update = words.size() == 1 && words[0].starts_with("push:");
    if (!words.empty() && !(is_github && is_one_update))
      return shortened(plain_hint_for(access, true));
    if (!is_github) {
      return fmt::format("GET,POST {}://{}{}/**", name(access.protocol), host, repository);
    }
    return fmt::format(
        "@github-push:{}{}",
        repository.substr(1, repository.size() - 1 - (repository.ends_with(".git") ? 4 : 0)),
        words.empty() ? "" : words[0].substr(words[0].find(':')));
  }
  for (const auto& [size, preset] : presets()) {
    if (preset.policy->evaluate(access).reason == Reason::allow_rule) return preset.name;
  }
  return shortened(plain_hint_for(access, narrow));
}

}  // namespace devbox::config
