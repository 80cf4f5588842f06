#include "config/glob.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr char in_segment = '*';
constexpr char anything = '\0';
constexpr std::string_view any_segments{"/\0", 2};

/// The places in a pattern that the text so far can have reached.
class Positions {
 public:
  void add(std::string_view steps, std::size_t at) {
    if (seen_[at]) return;
    seen_[at] = true;
    list_[size_++] = static_cast<std::uint16_t>(at);
    if (at == steps.size()) return;
    if (steps[at] == in_segment || steps[at] == anything) add(steps, at + 1);
    const bool optional = steps[at] == '/' && steps.substr(at, 2) == any_segments &&
                          (at + 2 == steps.size() || steps[at + 2] == '/');
    if (optional) add(steps, at + 2);
  }
  void clear() {
    for (const std::size_t at : *this) seen_[at] = false;
    size_ = 0;
  }
  bool has(std::size_t at) const { return seen_[at]; }
  bool empty() const { return size_ == 0; }
  const std::uint16_t* begin() const { return list_.data(); }
  const std::uint16_t* end() const { return list_.data() + size_; }

 private:
  std::array<std::uint16_t, limits::pattern_bytes + 1> list_;
  std::bitset<limits::pattern_bytes + 1> seen_;
  std::size_t size_ = 0;
};

bool run(std::string_view steps, std::string_view text, Glob::Case letters) {
  std::array<Positions, 2> sets;
  Positions* now = &sets[0];
  Positions* next = &sets[1];
  now->add(steps, 0);
  for (const char written : text) {
    const char c = letters == Glob::Case::ignored ? sys::to_lower(written) : written;
    for (const std::size_t at : *now) {
      if (at == steps.size()) continue;
      if (steps[at] == anything || (steps[at] == in_segment && c != '/')) {
        next->add(steps, at);
      } else if (steps[at] == c) {
        next->add(steps, at + 1);
      }
    }
    if (next->empty()) return false;
    now->clear();
    std::swap(now, next);
  }
  return now->has(steps.size());
}

}  // namespace

Glob::Glob(std::string_view pattern, Case letters) : letters_(letters) {
  if (pattern.size() > limits::pattern_bytes) {
    throw sys::Error(fmt::format("a pattern is longer than {} bytes", limits::pattern_bytes),
                     "shorten it with * or **");
  }
  for (const char c : pattern) {
    if (c == '*' && (steps_.ends_with(in_segment) || steps_.ends_with(anything))) {
      steps_.back() = anything;
    } else {
      steps_ += letters == Case::ignored ? sys::to_lower(c) : c;
    }
  }
  literal_ = std::min(
      {steps_.find(in_segment), steps_.find(anything), steps_.find(any_segments), steps_.size()});
}

bool Glob::matches(std::string_view text) const {
  const std::string_view steps = steps_;
  const std::string_view head = text.substr(0, literal_);
  const std::string_view prefix = steps.substr(0, literal_);
  if (letters_ == Case::exact ? head != prefix : !sys::equals_ignoring_case(head, prefix)) {
    return false;
  }
  const std::string_view rest = steps.substr(literal_);
  text.remove_prefix(literal_);
  if (rest.empty()) return text.empty();
  if (rest == any_segments) return text.empty() || text[0] == '/';
  return run(rest, text, letters_);
}

}  // namespace devbox::config
