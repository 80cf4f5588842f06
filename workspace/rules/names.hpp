#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/rules/place.hpp"

namespace devbox::workspace {

/// What a file's name says of it: config/data/files/names.json, the profiles, and git's layout.
class Names {
 public:
  /// Made on first use. Any thread may call it.
  static const Names& builtin();

  /// Adds to `place` what `name` says, in a directory that has matched `patterns`.
  void apply(Place& place, std::uint64_t patterns, std::string_view name) const;
  /// What a git directory has matched.
  std::uint64_t git_patterns() const { return git_patterns_; }

  /// The user's own settings, relative to the home.
  const std::vector<std::string>& user_settings() const { return lists_.at("user_settings"); }

  bool is_listed(const std::string& list, std::string_view name) const;
  bool is_dependency(std::string_view name) const { return is_listed("dependencies", name); }
  bool is_template(std::string_view name) const;
  bool is_draft(const std::string& name) const;
  bool is_public_variable(std::string_view key) const;
  bool is_plain_value(std::string_view value) const;

  /// Changes with the lists.
  std::string edition() const;

 private:
  /// One name of a pattern, with what it means for a path that ends there.
  struct Step {
    std::string start;
    std::string end;  ///< What follows the `*`.
    bool has_star;
    Place meaning;
  };
  using Level = std::vector<Step>;

  Names();
  Place& add(std::size_t level, std::string_view pattern);
  void add_git();
  void match(Place& place, const Level& level, std::string_view name) const;
  Secret secret_of_copy(std::string_view name) const;

  std::map<std::string, std::vector<std::string>> lists_;
  std::vector<Level> levels_;  ///< The first has the first names. The others go by their bits.
  std::uint64_t git_patterns_ = 0;
};

/// What a file of this name is, wherever it lies.
Secret secret_of_name(std::string_view name);
inline bool is_secret_name(std::string_view name) { return secret_of_name(name) != Secret::none; }

}  // namespace devbox::workspace
