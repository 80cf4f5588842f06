#pragma once

#include <cstdint>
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
  /// The error code of an HTTP/2 reset, for the other side to repeat.
  std::uint32_t reset_code = 0;

  bool is_refusal() const { return status != 502 && status != 504 && status != 0; }
};

/// The client left, so there is nobody to tell.
Failure client_closed();
Failure bad_request(std::string detail);
Failure bad_response(const std::string& detail);
Failure head_too_large();
Failure too_many_interim_replies();
Failure too_much_held();
/// A wait ran out: at the silence limit, or because the proxy is `stopping`.
Failure silence(bool stopping);

template <typename T>
using Result = std::variant<T, Failure>;

}  // namespace devbox::proxy
