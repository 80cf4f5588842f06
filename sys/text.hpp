#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace devbox::sys {

/// `text` as one inert line for a terminal: control characters, direction overrides and bytes that
/// are not UTF-8 become `\xNN`.
std::string printable(std::string_view text);

/// `word` as one word of a POSIX shell command, quoted only if it needs to be.
std::string shell_word(std::string_view word);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

/// ASCII letters only, whatever the locale.
std::string lowercase(std::string_view text);

inline bool equals_ignoring_case(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (to_lower(left[i]) != to_lower(right[i])) return false;
  }
  return true;
}

/// `text` without ASCII white space at either end.
std::string_view trim(std::string_view text);

/// The parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The value of `text` if it is digits of `base` and nothing else.
std::optional<unsigned long long> parse_number(std::string_view text, int base = 10);

}  // namespace devbox::sys
