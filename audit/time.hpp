#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace devbox::audit {

using Time = std::chrono::sys_time<std::chrono::milliseconds>;

Time now();

/// Appends RFC 3339 in UTC with milliseconds: "2027-01-02T06:38:57.120Z".
void append_time(std::string& out, Time time);
std::string time_text(Time time);

/// Reads exactly the form that `append_time` writes.
std::optional<Time> parse_time(std::string_view text);

}  // namespace devbox::audit
