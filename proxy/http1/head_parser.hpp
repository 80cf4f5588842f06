#pragma once

#include <optional>

#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy::http1 {

/// What a head says about its own connection.
struct Framing {
  bool chunked = false;
  bool keep_alive = false;
  bool http10 = false;
  /// How long the sender keeps the connection while it is idle, if it says.
  std::optional<std::uint64_t> idle_seconds;
  /// The values of Connection, as one list.
  std::string options;
};

/// Each reads one whole head, empty line included, into a cleared `head`, and refuses any framing
/// that two parties could read differently. The failure's status is the one for a client.
std::optional<Failure> parse_request(std::string_view text, Head& head, Framing& framing);
/// `has_body` is left for the caller, who knows the request.
std::optional<Failure> parse_response(std::string_view text, Head& head, Framing& framing);
/// Reads the trailers, empty line included, of the message that has `framing`.
std::optional<Failure> parse_trailers(std::string_view text, const Framing& framing,
                                      Head& trailers);

}  // namespace devbox::proxy::http1
