#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace devbox::proxy::packages {

using Date = std::chrono::sys_seconds;

/// Reads RFC 3339. Nothing for a placeholder, such as the year 1 or 1970.
std::optional<Date> parse_date(std::string_view text);
/// The same for "Sun, 06 Nov 2022 08:49:37 GMT".
std::optional<Date> parse_http_date(std::string_view text);

/// What a registry says of when one package's files came out.
struct Dates {
  std::optional<Date> of(const std::string& key) const {
    const auto found = by_key.find(key);
    return found == by_key.end() ? std::nullopt : found->second;
  }

  /// All that it lists, as `PackageUrl::key` names them.
  std::map<std::string, std::optional<Date>> by_key;
  std::map<std::string, std::string> tags;  ///< npm's.
};

}  // namespace devbox::proxy::packages
