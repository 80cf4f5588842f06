#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace devbox::config {

/// Whether `*` is a character of the path or a wildcard of a rule.
enum class Stars { literal, wildcards };

/// Whether every origin reads `path` as it is written, letter case and a final slash apart.
bool is_plain_path(std::string_view path);

/// `path` in the spelling that rules and requests are compared in: only the characters that could
/// change its structure are escaped.
std::string spell_path(std::string_view path, Stars stars);

/// Every path that an origin, or a chain of proxies before it, could take `path` for, each spelled
/// by `spell_path`. The first is the path as written. Nothing if they cannot all be listed.
std::optional<std::vector<std::string>> path_readings(std::string_view path, Stars stars);

}  // namespace devbox::config
