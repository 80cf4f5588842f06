#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace devbox::sys {

/// Reads a span of time: "90s", "1h30m", "2 days".
std::optional<std::chrono::seconds> parse_duration(std::string_view text);

}  // namespace devbox::sys
