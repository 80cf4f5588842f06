#pragma once

#include "proxy/admission/services.hpp"
#include "proxy/http/http_stream.hpp"

namespace devbox::proxy {

/// Takes one request from its first part, a head or a failure, to the end of its reply: routes,
/// filters, admits, dials and relays, or answers with the reason why not. Returns the destination
/// of a CONNECT, which is left for the caller to answer.
Task<std::optional<Destination>> exchange(Client& client, HttpStream& downstream, Part first,
                                          Wakeup& wakeup);

/// Waits until a reply of devbox's own has left, or the client has had its time to read it.
Task<> drain(HttpStream& downstream, Wakeup& wakeup);

}  // namespace devbox::proxy
