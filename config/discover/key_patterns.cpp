#include "config/discover/key_patterns.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

/// Deeper than any tool's settings. A YAML alias can lead back to its own anchor.
constexpr std::size_t most_levels = 8;

bool is_switch(Text value) {
  return std::ranges::count(sys::split("true false yes no on off 0 1", ' '),
                            sys::lowercase(value)) > 0;
}

/// Under a credential's name, a number may be a PIN.
bool is_quantity(Text value, const std::vector<std::string>& path) {
  if (value.size() > 9 || !sys::parse_number(value)) return false;
  const auto words = sys::split("pass pw token secret key pin otp auth user env", ' ');
  return std::ranges::none_of(path, [&](const std::string& name) {
    return std::ranges::any_of(
        words, [plain = plain_key(name)](Text word) { return plain.find(word) != Text::npos; });
  });
}

}  // namespace

std::string plain_key(Text name) {
  std::string plain = sys::lowercase(name);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_' || c == '.' || c == '/'; });
  return plain;
}

KeyPatterns::KeyPatterns(Text patterns) {
  const auto all = std::make_shared<std::vector<Pattern>>();
  for (Text text : sys::split(patterns, ' ')) {
    keeps_switches_ |= text == "+";
    if (text.empty() || text == "+") continue;
    const Fate fate = text[0] == '!'   ? Fate::ignored
                      : text[0] == '=' ? Fate::stand_in
                      : text[0] == '^' ? Fate::authority
                                       : Fate::kept;
    if (fate != Fate::kept) text.remove_prefix(1);
    Pattern& pattern = all->emplace_back(Pattern{fate});
    for (const Text level : sys::split(text, '.')) pattern.levels.emplace_back(plain_key(level));
  }
  patterns_ = all;
  for (const Pattern& pattern : *all) open_.push_back(&pattern);
}

KeyPatterns KeyPatterns::below(Text name) const {
  const std::string plain = plain_key(name);
  KeyPatterns result;
  result.patterns_ = patterns_;
  result.keeps_switches_ = keeps_switches_;
  result.path_ = path_;
  result.path_.emplace_back(name);
  if (fate_ == Fate::ignored) result.fate_ = fate_;
  for (const Pattern* pattern : open_) {
    if (!pattern->levels[path_.size()].matches(plain)) continue;
    if (pattern->levels.size() == result.path_.size()) {
      result.fate_ = std::max(result.fate_, pattern->fate);
    } else {
      result.open_.push_back(pattern);
    }
  }
  return result;
}

Fate KeyPatterns::fate_of(Text value) const {
  const bool harmless =
      fate_ == Fate::left_out && keeps_switches_ && (is_switch(value) || is_quantity(value, path_));
  return harmless ? Fate::kept : fate_;
}

bool KeyPatterns::has_members() const {
  return path_.size() < most_levels &&
         (!open_.empty() || keeps_switches_ || fate_ == Fate::ignored);
}

}  // namespace devbox::config
