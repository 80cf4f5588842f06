#include "audit/time.hpp"

#include <array>

namespace devbox::audit {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view pattern = "0000-00-00T00:00:00.000Z";

/// Where the year, month, day, hour, minute, second and millisecond stand in the pattern.
struct Span {
  std::size_t start;
  std::size_t end;
};
constexpr std::array<Span, 7> spans{
    {{0, 4}, {5, 7}, {8, 10}, {11, 13}, {14, 16}, {17, 19}, {20, 23}}};

}  // namespace

Time now() { return chrono::floor<chrono::milliseconds>(chrono::system_clock::now()); }

void append_time(std::string& out, Time time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  std::array<std::int64_t, spans.size()> parts{
      static_cast<int>(date.year()),     static_cast<unsigned>(date.month()),
      static_cast<unsigned>(date.day()), clock.hours().count(),
      clock.minutes().count(),           clock.seconds().count(),
      clock.subseconds().count()};
  const std::size_t base = out.size();
  out += pattern;
  for (std::size_t part = 0; part < spans.size(); ++part) {
    for (std::size_t at = spans[part].end; at-- > spans[part].start; parts[part] /= 10) {
      out[base + at] = static_cast<char>('0' + parts[part] % 10);
    }
  }
}

std::string time_text(Time time) {
  std::string text;
  append_time(text, time);
  return text;
}

std::optional<Time> parse_time(std::string_view text) {
  if (text.size() != pattern.size()) return std::nullopt;
  std::array<int, spans.size()> parts{};
  for (std::size_t part = 0; part < spans.size(); ++part) {
    const auto [start, end] = spans[part];
    for (std::size_t at = start; at < end; ++at) {
      if (text[at] < '0' || text[at] > '9') return std::nullopt;
      parts[part] = parts[part] * 10 + (text[at] - '0');
    }
    if (text[end] != pattern[end]) return std::nullopt;
  }
  const auto date = chrono::year(parts[0]) / parts[1] / parts[2];
  if (!date.ok() || parts[3] > 23 || parts[4] > 59 || parts[5] > 60) return std::nullopt;
  return chrono::sys_days(date) + chrono::hours(parts[3]) + chrono::minutes(parts[4]) +
         chrono::seconds(parts[5]) + chrono::milliseconds(parts[6]);
}

}  // namespace devbox::audit
