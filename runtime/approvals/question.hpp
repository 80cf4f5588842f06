#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace devbox::runtime {

/// A request that no rule names, and that waits for a decision. The texts are not inert.
struct Question {
  /// What follows the method where the request is shown.
  std::string request_end() const { return operation.empty() ? path : path + " " + operation; }

  std::uint64_t id = 0;
  std::string rule;  ///< What an answer that lasts would allow.
  std::string protocol;
  std::string method;
  std::string host;
  std::uint16_t port = 0;
  std::string path;  ///< Without the query's values.
  std::string operation;
  int pid = 0;
  std::string command;
};

/// The words that a user's answer travels as, from `devbox watch` or a notification.
namespace answers {
inline constexpr std::string_view once = "once";
inline constexpr std::string_view run = "run";
inline constexpr std::string_view always = "always";
inline constexpr std::string_view deny = "deny";
}  // namespace answers

}  // namespace devbox::runtime
