#pragma once

#include "proxy/http/http_stream.hpp"
#include "proxy/http/route.hpp"

namespace devbox::proxy {

/// Queues devbox's own reply to a request that failed: plain text that says what, why, and what
/// would help. Agents and most tools show it as it is.
void send_refusal(HttpStream& downstream, const Head& request,
                  const std::optional<Destination>& destination, const Failure& failure);

}  // namespace devbox::proxy
