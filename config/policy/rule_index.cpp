#include "config/policy/rule_index.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <tuple>

#include "config/policy/path_readings.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Scheme = Rule::Scheme;

bool is_word_character(char c) {
  return (sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z') || (c >= '0' && c <= '9');
}

/// Calls `visit` with the FNV-1a hash of each run of letters and digits, in lower case, that
/// touches no wildcard. A collision costs one needless match.
template <typename Visit>
void each_word(std::string_view path, Visit visit) {
  for (std::size_t at = 0; at < path.size(); ++at) {
    const std::size_t start = at;
    std::uint64_t hash = 0xcbf29ce484222325;
    for (; at < path.size() && is_word_character(path[at]); ++at) {
      hash = (hash ^ static_cast<unsigned char>(sys::to_lower(path[at]))) * 0x100000001b3;
    }
    const bool open =
        (start > 0 && path[start - 1] == '*') || (at < path.size() && path[at] == '*');
    if (at > start && !open) visit(hash);
  }
}

std::string_view without_final_slash(std::string_view path) {
  return path.size() > 1 && path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

}  // namespace

RuleIndex::Name::Name(std::string_view text, bool wildcard)
    : hash(std::hash<std::string_view>()(text)), subdomains(wildcard), host(text) {}

RuleIndex::RuleIndex(std::span<const Rule> rules, Sense sense, bool telemetry) : sense_(sense) {
  entries_.reserve(rules.size());
  for (const Rule& rule : rules) {
    if (rule.telemetry != telemetry) continue;
    has_wildcards_ |= rule.subdomains;
    entries_.push_back({{rule.host.text(), rule.subdomains}, &rule});
  }
  std::ranges::sort(entries_, {},
                    [](const Entry& entry) { return std::tie(entry.name, entry.rule); });
}

const RuleIndex::Ports* RuleIndex::ports_of(const Name& name) const {
  const auto first = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  if (first == entries_.end() || first->name != name) return nullptr;
  const std::lock_guard lock(mutex_);
  if (const auto known = compiled_.find(&*first); known != compiled_.end()) return &known->second;
  Ports ports;
  for (auto entry = first; entry != entries_.end() && entry->name == name; ++entry) {
    add(ports[entry->rule->port.value_or(0)], *entry->rule);
  }
  return &compiled_.emplace(&*first, std::move(ports)).first->second;
}

void RuleIndex::add(Site& site, const Rule& rule) const {
  if (!rule.operations.empty()) {
    if (std::ranges::count(site.with_operations, rule.scheme, &Rule::scheme) == 0)
      site.with_operations.push_back(&rule);
    return;
  }
  auto& list = rule.path.empty() ? site.pathless : site.with_path;
  const bool repeated = std::ranges::any_of(list, [&](const Rule* other) {
    return other->scheme == rule.scheme && (!rule.path.empty() || other->methods == rule.methods);
  });
  if (!repeated) list.push_back(&rule);
  if (rule.path.empty()) return;
  const auto readings = path_readings(rule.path, Stars::wildcards).value_or(std::vector{rule.path});
  for (const std::string& path : readings) {
    // A deny of "/a;b" or "/a%3Fb" must not grow into one of "/a".
    const bool first = &path == &readings.front();
    const bool decoded = std::ranges::count(path, '/') > std::ranges::count(rule.path, '/');
    if (first || sense_ == Sense::allow || decoded) add_pattern(site, rule, path, first);
  }
}

void RuleIndex::add_pattern(Site& site, const Rule& rule, std::string_view path,
                            bool as_written) const {
  Patterns* rarest = nullptr;
  each_word(path, [&](std::uint64_t word) {
    Patterns& patterns = site.by_word[word];
    if (rarest == nullptr || patterns.size() <= rarest->size()) rarest = &patterns;
  });
  Glob glob = sense_ == Sense::deny
                  ? Glob(without_final_slash(path), Glob::Case::ignored)
                  : Glob(path, rule.any_case ? Glob::Case::ignored : Glob::Case::exact);
  (rarest != nullptr ? *rarest : site.wordless).push_back({&rule, std::move(glob), as_written});
}

bool RuleIndex::reaches(const Rule& rule, const Access& access) const {
  const bool udp = access.protocol == Protocol::udp;
  if (rule.scheme == Scheme::udp) return udp;
  if (rule.scheme == Scheme::tcp) return !udp;
  if (sense_ == Sense::deny) return true;
  const bool http = access.protocol == Protocol::http;
  const bool https = access.protocol == Protocol::https;
  if (rule.scheme == Scheme::http) return http && access.port == rule.port.value_or(80);
  if (rule.scheme == Scheme::https) return https && access.port == rule.port.value_or(443);
  return (http || https) && (rule.port || access.port == 80 || access.port == 443);
}

bool RuleIndex::has_method(const Rule& rule, std::string_view method) const {
  return rule.methods.empty() || std::ranges::any_of(rule.methods, [&](const std::string& listed) {
           return sense_ == Sense::deny ? sys::equals_ignoring_case(listed, method)
                                        : listed == method;
         });
}

template <typename Visit>
void RuleIndex::each_site(const Access& access, Visit visit) const {
  if (entries_.empty()) return;
  const std::string_view host = access.host.text();
  const bool wildcards = has_wildcards_ && !access.host.address();
  for (std::size_t at = 0; at != host.npos; at = wildcards ? host.find('.', at + 1) : host.npos) {
    const Ports* ports = ports_of(at == 0 ? Name(host, false) : Name(host.substr(at + 1), true));
    if (ports == nullptr) continue;
    for (const std::uint16_t port : {access.port, std::uint16_t{0}}) {
      const auto site = ports->find(port);
      if (site != ports->end() && visit(site->second)) return;
    }
  }
}

RuleIndex::Outlook RuleIndex::look_up(const Access& access) const {
  Outlook outlook;
  each_site(access, [&](const Site& site) {
    for (const Rule* rule : site.pathless) {
      if (!reaches(*rule, access)) continue;
      if (has_method(*rule, access.method)) {
        outlook.match = rule;
        return true;
      }
      outlook.partial = rule;
    }
    for (const Rule* rule : site.with_operations) {
      if (reaches(*rule, access)) outlook.partial = rule;
    }
    for (const Rule* rule : site.with_path) {
      if (reaches(*rule, access)) outlook.partial = outlook.by_path = rule;
    }
    return false;
  });
  return outlook;
}

const Rule* RuleIndex::match_site(const Site& site, const Access& access, std::string_view path,
                                  bool as_written) const {
  std::array<std::byte, 1024> room;
  std::pmr::monotonic_buffer_resource stack(room.data(), room.size());
  std::pmr::vector<const Patterns*> tried(&stack);
  const Rule* found = nullptr;
  const auto try_patterns = [&](const Patterns& patterns) {
    if (found != nullptr || patterns.empty()) return;
    if (std::ranges::find(tried, &patterns) != tried.end()) return;
    tried.push_back(&patterns);
    const auto match = std::ranges::find_if(patterns, [&](const Pattern& pattern) {
      if (!reaches(*pattern.rule, access) || !has_method(*pattern.rule, access.method))
        return false;
      if (sense_ == Sense::allow) {
        return (pattern.as_written || !as_written) && pattern.glob.matches(path);
      }
      return pattern.glob.matches(path) ||
             (path.ends_with('/') && pattern.glob.matches(without_final_slash(path)));
    });
    if (match != patterns.end()) found = match->rule;
  };
  each_word(path, [&](std::uint64_t word) {
    const auto filed = site.by_word.find(word);
    if (filed != site.by_word.end()) try_patterns(filed->second);
  });
  try_patterns(site.wordless);
  return found;
}

const Rule* RuleIndex::match_path(const Access& access, std::string_view path,
                                  bool as_written) const {
  const Rule* found = nullptr;
  each_site(access, [&](const Site& site) {
    if (!site.with_path.empty()) found = match_site(site, access, path, as_written);
    return found != nullptr;
  });
  return found;
}

}  // namespace devbox::config
