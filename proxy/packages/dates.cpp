#include "proxy/packages/dates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/time.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::packages {

std::optional<Date> parse_date(std::string_view text) {
  namespace chrono = std::chrono;
  constexpr std::size_t seconds_end = 19;
  const auto time = audit::parse_time(fmt::format("{}.000Z", text.substr(0, seconds_end)));
  if (!time || *time < chrono::sys_days(chrono::year(2000) / 1 / 2)) return std::nullopt;
  const Date date = chrono::floor<chrono::seconds>(*time);
  const std::string_view zone =
      text.substr(std::min(text.find_first_not_of(".0123456789", seconds_end), text.size()));
  if (zone.empty() || zone == "Z") return date;
  if (zone.size() < 5 || zone.size() > 6 || (zone[0] != '+' && zone[0] != '-')) return std::nullopt;
  const auto hours = sys::parse_number(zone.substr(1, 2));
  const auto minutes = sys::parse_number(zone.substr(zone.size() - 2));
  if (!hours || !minutes) return std::nullopt;
  const chrono::minutes offset(*hours * 60 + *minutes);
  return zone[0] == '+' ? date - offset : date + offset;
}

std::optional<Date> parse_http_date(std::string_view text) {
  const auto words = sys::split(text, ' ');
  if (words.size() != 6 || words[2].size() != 3 || words[5] != "GMT") return std::nullopt;
  const std::size_t month = std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").find(words[2]);
  if (month == text.npos || month % 3 != 0) return std::nullopt;
  return parse_date(fmt::format("{}-{:02}-{}T{}Z", words[3], month / 3 + 1, words[1], words[4]));
}

}  // namespace devbox::proxy::packages
