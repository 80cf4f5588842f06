#pragma once

#include "config/policy/verdict.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy {

/// Where a request or a tunnel goes.
struct Destination {
  config::Protocol protocol;
  config::Host host;
  std::uint16_t port;

  /// "HOST:PORT".
  std::string authority() const;
  bool operator==(const Destination&) const = default;
};

/// How a client connection named its destination before any request.
struct ConnectionInfo {
  /// The name it dialled or gave to CONNECT. Nothing while it talks to devbox as a proxy.
  std::optional<Destination> dialled;
  /// The server name in its TLS hello, if any.
  std::string server_name;
};

/// Whether a TLS hello's `server_name` is absent or means `host`.
bool server_name_agrees(std::string_view server_name, const config::Host& host);

/// The refusal for a client that reached `dialled` and names `named` in `place`.
Failure name_mismatch(const Destination& dialled, std::string_view place, std::string_view named);

/// Whether `target` lacks the characters at which some origins cut it and others do not, and which
/// would have them serve a path that was not evaluated.
bool is_one_target(std::string_view target);

/// The one destination that the connection, the request's target and its Host all name. Puts the
/// target in origin form. For CONNECT the destination's protocol is `tcp`.
Result<Destination> route(Head& request, const ConnectionInfo& connection);

}  // namespace devbox::proxy
