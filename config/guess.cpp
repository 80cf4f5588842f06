#include "config/guess.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < right.size(); ++i) {
      const std::size_t replaced = diagonal + (sys::to_lower(c) == right[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, row[i + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> closest(std::string_view word,
                                        const std::vector<std::string_view>& choices) {
  word = sys::trim(word).substr(0, 64);
  std::optional<std::string_view> best;
  std::size_t least = word.size() < 4 ? 2 : 3;
  for (const std::string_view choice : choices) {
    std::size_t distance = edit_distance(word, choice);
    if (word.size() > 3 && (word.starts_with(choice) || choice.starts_with(word))) {
      distance = std::min<std::size_t>(distance, 2);
    }
    if (distance < least) {
      least = distance;
      best = choice;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& choices) {
  const auto guess = closest(word, choices);
  return guess ? fmt::format(" (did you mean \"{}\"?)", *guess) : "";
}

}  // namespace devbox::config
