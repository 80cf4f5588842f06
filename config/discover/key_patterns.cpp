#include "config/discover/key_patterns.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::config {

KeyPatterns::KeyPatterns(std::string_view patterns) {
  for (const std::string_view pattern : sys::split(patterns, ' ')) {
    std::vector<Glob>& levels = rests_.emplace_back();
    for (const std::string_view level : sys::split(pattern, '.')) levels.emplace_back(level);
  }
}

KeyPatterns KeyPatterns::below(std::string_view name) const {
  std::string plain = sys::lowercase(name);
  // A glob's star stops at a slash.
  std::ranges::replace_if(plain, [](char c) { return c == '_' || c == '/'; }, '-');
  KeyPatterns result;
  for (const std::vector<Glob>& rest : rests_) {
    if (rest.empty() || !rest.front().matches(plain)) continue;
    result.rests_.emplace_back(rest.begin() + 1, rest.end());
  }
  return result;
}

bool KeyPatterns::keeps_value() const {
  return std::ranges::any_of(rests_, &std::vector<Glob>::empty);
}

bool KeyPatterns::keeps_members() const {
  return !std::ranges::all_of(rests_, &std::vector<Glob>::empty);
}

}  // namespace devbox::config
