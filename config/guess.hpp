#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace devbox::config {

/// The choice that `word` is most likely a slip for, if any is close.
std::optional<std::string_view> closest(std::string_view word,
                                        const std::vector<std::string_view>& choices);

/// ` (did you mean "CHOICE"?)`, or nothing.
std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& choices);

}  // namespace devbox::config
