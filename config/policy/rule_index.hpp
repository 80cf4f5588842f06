#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/glob.hpp"
#include "config/policy/rule.hpp"
#include "config/policy/verdict.hpp"

namespace devbox::config {

/// Finds the rule of one list that matches an access. The time depends on the labels of the host
/// and the words of the path, hardly on the number of rules. A host's rules are compiled when it is
/// first asked about, which keeps a long list off the launch path. Threads may share it.
class RuleIndex {
 public:
  /// A deny is read broadly: without a port it covers them all, http:// and https:// are alike,
  /// and neither letter case nor a final slash matters.
  enum class Sense { allow, deny };

  /// Indexes those of `rules` whose `telemetry` is as given. They must outlive it.
  RuleIndex(std::span<const Rule> rules, Sense sense, bool telemetry = false);
  RuleIndex(const RuleIndex&) = delete;
  RuleIndex& operator=(const RuleIndex&) = delete;

  /// What the list says of an access before its path is looked at.
  struct Outlook {
    const Rule* match = nullptr;    ///< Matches whatever the path is.
    const Rule* partial = nullptr;  ///< Covers the host and port for some requests.
    const Rule* by_path = nullptr;  ///< Covers them for some paths: `match_path` has a say.
  };
  Outlook look_up(const Access& access) const;

  /// The rule that matches `access` with `path`, one of its `path_readings`, for its path.
  const Rule* match_path(const Access& access, std::string_view path, bool as_written) const;

 private:
  struct Pattern {
    const Rule* rule;
    Glob glob;
    bool as_written;  ///< Otherwise another reading of the rule's path.
  };
  using Patterns = std::vector<Pattern>;

  /// The rules of one host, or wildcard, and port.
  struct Site {
    std::vector<const Rule*> pathless;
    std::vector<const Rule*> with_path;        ///< One for each scheme.
    std::vector<const Rule*> with_operations;  ///< The same. `OperationRules` matches these.
    /// Each pattern is filed under a word that every matching path has, if there is one.
    std::unordered_map<std::uint64_t, Patterns> by_word;
    Patterns wordless;
  };

  /// The sites of one host or wildcard. Port 0 holds the rules that name none.
  using Ports = std::map<std::uint16_t, Site>;

  struct Name {
    Name(std::string_view text, bool wildcard);
    auto operator<=>(const Name&) const = default;

    std::size_t hash;  ///< First, so that it settles nearly every comparison.
    bool subdomains;
    std::string_view host;
  };
  struct Entry {
    Name name;
    const Rule* rule;
  };

  const Ports* ports_of(const Name& name) const;
  void add(Site& site, const Rule& rule) const;
  void add_pattern(Site& site, const Rule& rule, std::string_view path, bool as_written) const;
  bool reaches(const Rule& rule, const Access& access) const;
  bool has_method(const Rule& rule, std::string_view method) const;
  const Rule* match_site(const Site& site, const Access& access, std::string_view path,
                         bool as_written) const;
  /// Calls `visit` with the sites that cover `access`, the narrowest first, until it returns true.
  template <typename Visit>
  void each_site(const Access& access, Visit visit) const;

  Sense sense_;
  bool has_wildcards_ = false;
  std::vector<Entry> entries_;  ///< By name, and then in the order of the list.
  mutable std::mutex mutex_;
  mutable std::unordered_map<const Entry*, Ports> compiled_;  ///< By a name's first entry.
};

}  // namespace devbox::config
