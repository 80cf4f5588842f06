#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "audit/time.hpp"

/// Quantities for people.
namespace devbox::audit {

/// "912 B", "1.4 kB", "37 MB".
std::string bytes_text(std::uint64_t bytes);
/// "0.4 ms", "120 ms", "3.1 s", "14 min".
std::string duration_text(std::uint64_t microseconds);
/// "1 request", "2 requests".
std::string counted(std::uint64_t count, std::string_view noun);
/// "2027-01-02 06:38:57", in the user's time zone.
std::string local_time_text(Time time);

}  // namespace devbox::audit
