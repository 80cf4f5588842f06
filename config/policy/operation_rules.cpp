#include "config/policy/operation_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "config/policy/rule_search.hpp"

namespace devbox::config {
namespace {

using Sense = RuleIndex::Sense;
using Text = std::string_view;
using Texts = std::vector<std::string>;

std::string without_ends(Text path, std::initializer_list<Text> ends) {
  for (const Text end : ends) {
    if (path.ends_with(end)) path.remove_suffix(end.size());
  }
  return std::string(path);
}

/// Makes the rules, without operations, for the requests that one rule with them is about.
class Places {
 public:
  Places(const Rule& rule, Api api, Sense sense) : rule_(rule) {
    if (api == Api::git) {
      add_repository(sense);
    } else if (sense == Sense::deny) {
      add_denied_endpoint();
    } else {
      add_allowed_endpoint(api);
    }
  }

  std::vector<Rule> rules;

 private:
  void add(const Texts& methods, std::string path) {
    Rule& place = rules.emplace_back(rule_);
    place.operations.clear();
    place.methods = methods;
    place.path = std::move(path);
  }

  /// Servers find a repository with and without its ".git".
  void add_repository(Sense sense) {
    // A deny covers all below its path anyway, and a wildcard there would hide the ".git".
    const std::string path =
        sense == Sense::deny ? without_ends(rule_.path, {"/", "/**", "/*"}) : rule_.path;
    const std::string base =
        path.empty() ? "/**" : without_ends(path, {push_endpoint, "/", "/.git", ".git"});
    for (const char* end : {"", ".git"}) {
      const std::string repository = base + end;
      if (sense == Sense::allow) {
        add({"GET"}, repository + "/info/refs");
        add({"POST"}, repository + std::string(push_endpoint));
      } else {
        add({}, repository + "/**" + std::string(push_endpoint) + "/**");
      }
    }
  }

  /// Routers also serve an endpoint below its path, and with a format such as ".json" after it.
  void add_denied_endpoint() {
    if (rule_.path.empty()) return add(rule_.methods, "");
    const std::string base = without_ends(rule_.path, {"/**", "/"});
    add(rule_.methods, base + "/**");
    add(rule_.methods, base + ".**");
  }

  /// Another API of the host may ignore the body, so no path means the usual ones, and not all.
  void add_allowed_endpoint(Api api) {
    const Texts usual = api == Api::mcp ? Texts{"GET", "POST", "DELETE"} : Texts{"GET", "POST"};
    const Texts paths = rule_.path.empty() ? Texts{"", api == Api::mcp ? "/mcp" : "/graphql"}
                                           : Texts{without_ends(rule_.path, {"/"})};
    for (const std::string& path : paths) {
      if (!path.empty()) add(rule_.methods.empty() ? usual : rule_.methods, path);
      add(rule_.methods.empty() ? usual : rule_.methods, path + "/");
    }
  }

  const Rule& rule_;
};

Verdict about(Text word, Verdict verdict) {
  verdict.operation = word;
  return verdict;
}

/// What lets every operation through at one of the places of `rule`.
std::optional<Verdict> wider_rule(const RuleIndex& whole, const Rule& rule) {
  const bool plain = rule.scheme == Rule::Scheme::http;
  const Places places(rule, api_of(rule.operations[0]).value_or(Api::mcp), Sense::allow);
  for (const Rule& place : places.rules) {
    if (std::ranges::count(place.methods, "POST") == 0) continue;
    const Verdict verdict =
        find_permission(whole, {plain ? Protocol::http : Protocol::https, rule.host,
                                rule.port.value_or(plain ? 80 : 443), "POST", place.path});
    if (verdict.allowed) return verdict;
  }
  return std::nullopt;
}

}  // namespace

OperationRules::Endpoint::Endpoint(const Rule& rule, Sense sense)
    : first(rule),
      api(api_of(rule.operations.front()).value_or(Api::mcp)),
      places(Places(rule, api, sense).rules),
      index(places, sense) {}

const Rule* OperationRules::Endpoint::rule_for(Text word) const {
  for (const auto& [pattern, rule] : patterns) {
    if (pattern.matches(word)) return rule;
  }
  return nullptr;
}

OperationRules::OperationRules(std::span<const Rule> rules, Sense sense) : sense_(sense) {
  std::map<std::tuple<std::string, std::optional<Api>, bool>, Endpoint*> known;
  for (const Rule& rule : rules) {
    if (rule.operations.empty()) continue;
    Endpoint*& endpoint = known[{rule.destination(), api_of(rule.operations[0]), rule.any_case}];
    if (endpoint == nullptr) {
      endpoint = &endpoints_.emplace_back(rule, sense);
      by_host_[rule.host.text()].push_back(endpoint);
    }
    for (const std::string& pattern : rule.operations)
      endpoint->patterns.emplace_back(OperationPattern(pattern, sense == Sense::deny), &rule);
  }
}

std::vector<std::pair<const OperationRules::Endpoint*, Verdict>> OperationRules::endpoints_at(
    const Access& access) const {
  std::vector<std::pair<const Endpoint*, Verdict>> found;
  if (empty()) return found;
  for (Text host = access.host.text(); !host.empty();
       host.remove_prefix(std::min(host.find('.'), host.size() - 1) + 1)) {
    const auto site = by_host_.find(host);
    if (site == by_host_.end()) continue;
    for (const Endpoint* endpoint : site->second) {
      const auto verdict = sense_ == Sense::deny
                               ? config::find_denial(endpoint->index, access)
                               : std::optional(config::find_permission(endpoint->index, access));
      if (verdict && verdict->reason != Reason::no_rule) found.emplace_back(endpoint, *verdict);
    }
  }
  return found;
}

void OperationRules::add_apis(const Access& access, ApiSet& apis) const {
  for (const auto& [endpoint, verdict] : endpoints_at(access)) apis.add(endpoint->api);
}

std::optional<Verdict> OperationRules::find_denial(const Access& access) const {
  std::optional<Verdict> unread;
  for (const auto& [endpoint, verdict] : endpoints_at(access)) {
    if (verdict.reason != Reason::deny_rule) return verdict;
    if (!access.operations.read.has(endpoint->api))
      unread = by_rule(Reason::unreadable_operation, endpoint->first);
    for (Text words = access.operations.words; !words.empty();) {
      const Text word = take_word(words);
      if (const Rule* rule = endpoint->rule_for(word))
        return about(word, by_rule(Reason::deny_rule, *rule));
    }
  }
  return unread;
}

std::optional<Verdict> OperationRules::find_permission(const Access& access) const {
  auto endpoints = endpoints_at(access);
  if (endpoints.empty()) return std::nullopt;
  const Verdict unclear = endpoints.front().second;
  std::erase_if(endpoints, [](const auto& entry) { return !entry.second.allowed; });
  if (endpoints.empty()) return unclear;
  const Rule& first = endpoints.front().first->first;
  std::erase_if(endpoints,
                [&](const auto& entry) { return !access.operations.read.has(entry.first->api); });
  if (endpoints.empty()) return by_rule(Reason::unreadable_operation, first);

  const Verdict none{false, Reason::no_rule, {}, {}, true};
  const Rule* deciding = nullptr;
  for (Text words = access.operations.words; !words.empty();) {
    const Text word = take_word(words);
    const Rule* rule = nullptr;
    for (const auto& [endpoint, verdict] : endpoints) {
      if (rule != nullptr || api_of(word) != endpoint->api) continue;
      rule = is_handshake(word) ? &endpoint->first : endpoint->rule_for(word);
    }
    if (rule == nullptr) return about(word, none);
    if (deciding == nullptr || !is_handshake(word)) deciding = rule;
  }
  return deciding != nullptr ? by_rule(Reason::allow_rule, *deciding) : none;
}

bool is_narrowed(const Rule& wide, Api api, std::span<const Rule> allow) {
  const std::string base = without_ends(wide.path, {"/**", "/"});
  return std::ranges::any_of(allow, [&](const Rule& rule) {
    if (rule.operations.empty() || api_of(rule.operations[0]) != api || !rule.covers(wide.host))
      return false;
    return base.empty() || rule.path.empty() || Glob(without_ends(rule.path, {"/"})).matches(base);
  });
}

std::vector<std::string> notes_on_wider_rules(std::span<const Rule> allow) {
  std::vector<std::string> notes;
  std::optional<RuleIndex> whole;
  for (const Rule& rule : allow) {
    if (rule.operations.empty()) continue;
    if (!whole) whole.emplace(allow, Sense::allow);
    const auto wider = wider_rule(*whole, rule);
    if (!wider) continue;
    std::string note =
        fmt::format(R"(the rule "{}" limits nothing: "{}" ({}) allows every operation there)",
                    rule.text, wider->rule, wider->source);
    // The rules of a preset share its name.
    if (notes.empty() || notes.back() != note) notes.push_back(std::move(note));
  }
  return notes;
}

std::string note_on_wider_rule(Text text, std::span<const Rule> allow) {
  const std::string quoted = fmt::format("\"{}\"", text);
  for (const std::string& note : notes_on_wider_rules(allow)) {
    if (note.find(quoted) != Text::npos) return note;
  }
  return {};
}

}  // namespace devbox::config
