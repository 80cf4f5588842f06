#include "sys/duration.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "sys/text.hpp"

namespace devbox::sys {
namespace {

namespace chrono = std::chrono;

/// A unit may be cut short: "m", "min", "mins", "minutes".
std::optional<chrono::seconds> parse_unit(std::string_view word) {
  using Unit = std::pair<std::string_view, int>;
  constexpr std::array units{Unit{"seconds", 1},   Unit{"secs", 1},       Unit{"minutes", 60},
                             Unit{"mins", 60},     Unit{"hours", 3600},   Unit{"hrs", 3600},
                             Unit{"days", 86'400}, Unit{"weeks", 604'800}};
  for (const auto& [name, seconds] : units) {
    if (!word.empty() && name.starts_with(word)) return chrono::seconds(seconds);
  }
  return std::nullopt;
}

}  // namespace

std::optional<chrono::seconds> parse_duration(std::string_view text) {
  const auto take_until = [&](std::size_t end) {
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(taken.size());
    return trim(taken);
  };
  constexpr std::string_view digits = "0123456789";
  constexpr chrono::seconds longest = chrono::years(1000);
  chrono::seconds total{};
  do {
    const auto amount = parse_number(take_until(text.find_first_not_of(digits)));
    const auto unit = parse_unit(take_until(text.find_first_of(digits)));
    if (!amount || !unit || *amount > 1'000'000'000) return std::nullopt;
    total = std::min(longest, total + static_cast<std::int64_t>(*amount) * *unit);
  } while (!text.empty());
  return total;
}

}  // namespace devbox::sys
