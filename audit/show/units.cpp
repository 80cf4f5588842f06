#include "audit/show/units.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace devbox::audit {
namespace {

std::string rounded(double amount, std::string_view unit) {
  return fmt::format("{:.{}f} {}", amount, amount < 9.95 ? 1 : 0, unit);
}

}  // namespace

std::string bytes_text(std::uint64_t bytes) {
  if (bytes < 1000) return std::to_string(bytes) + " B";
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    amount /= 1000;
    if (amount < 999.5) return rounded(amount, unit);
  }
  return rounded(amount / 1000, "TB");
}

std::string duration_text(std::uint64_t microseconds) {
  const double seconds = static_cast<double>(microseconds) / 1e6;
  if (seconds < 0.9995) return rounded(seconds * 1000, "ms");
  if (seconds < 120) return rounded(seconds, "s");
  return seconds < 7200 ? rounded(seconds / 60, "min") : rounded(seconds / 3600, "h");
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string local_time_text(Time time) {
  // to_time_t goes through nanoseconds, which overflow in the year 2262.
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  // Records come in order, and most share their second with the one before.
  thread_local std::pair<std::time_t, std::string> last;
  if (last.first == seconds && !last.second.empty()) return last.second;
  std::tm fields{};
  std::array<char, 32> text{};
  ::localtime_r(&seconds, &fields);
  last = {seconds, {text.data(), std::strftime(text.data(), text.size(), "%F %T", &fields)}};
  return last.second;
}

}  // namespace devbox::audit
