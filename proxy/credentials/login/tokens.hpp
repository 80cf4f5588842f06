#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace devbox::proxy::credentials {

/// The state of one login. Without `access` there is none.
struct Tokens {
  bool operator==(const Tokens&) const = default;

  std::string access;
  std::string refresh;
  std::string id;
  std::optional<std::int64_t> expires;  ///< As `now_in_milliseconds` counts.
  std::string scope;                    ///< Separated by spaces.
  std::optional<std::int64_t> refresh_expires;
  std::string client;  ///< The id under which a first login was made.
};

inline std::int64_t now_in_milliseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace devbox::proxy::credentials
