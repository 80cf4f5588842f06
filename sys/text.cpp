#include "sys/text.hpp"

#include <boost/nowide/utf/utf.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace devbox::sys {
namespace {

bool is_inert(char32_t point) {
  const auto between = [&](char32_t low, char32_t high) { return point >= low && point <= high; };
  const bool control = point < 0x20 || between(0x7f, 0x9f);
  const bool reorders = point == 0x61c || between(0x200e, 0x200f) || between(0x2028, 0x202e) ||
                        between(0x2066, 0x2069);
  return point <= 0x10ffff && !control && !reorders;
}

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string(text);
  }
  std::string result;
  result.reserve(text.size());
  for (auto at = text.begin(); at != text.end();) {
    auto next = at;
    if (is_inert(boost::nowide::utf::utf_traits<char>::decode(next, text.end()))) {
      result.append(at, next);
      at = next;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*at++));
    }
  }
  return result;
}

std::string shell_word(std::string_view word) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
  if (!word.empty() && word.find_first_not_of(plain) == word.npos) return std::string(word);
  std::string quoted = "'";
  for (const char c : word)
    quoted += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  return quoted + "'";
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), to_lower);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n\v\f";
  const std::size_t first = text.find_first_not_of(space);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != text.npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::optional<unsigned long long> parse_number(std::string_view text, int base) {
  unsigned long long value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace devbox::sys
