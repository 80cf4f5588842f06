#pragma once

#include <string>
#include <variant>

namespace devbox::proxy {

/// Why traffic did not get through.
struct Failure {
  /// What an HTTP client is told. A 4xx or 503 is devbox's refusal; 502 and 504 blame the origin.
  int status;
  std::string reason;  ///< The stable code for the log.
  std::string detail;  ///< One sentence for people.
  std::string remedy = {};
  std::string rule = {};
  /// The origin says that it did not act on the request, so any method may be sent again.
  bool unprocessed = false;

  bool is_refusal() const { return status != 502 && status != 504 && status != 0; }
};

/// The client left, so there is nobody to tell.
inline Failure client_closed() { return {0, "client_closed", "the client closed the connection"}; }

template <typename T>
using Result = std::variant<T, Failure>;

}  // namespace devbox::proxy
