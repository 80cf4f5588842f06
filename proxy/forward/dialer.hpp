#pragma once

#include "proxy/admission/permit.hpp"

/// Every connection that leaves the host starts here. A function
/// that returns nothing has told the permit's record why.
namespace devbox::proxy {

/// Resolves the destination, vets its addresses and connects to one of those that pass, or has the
/// company proxy connect.
Task<std::unique_ptr<Stream>> dial(Permit& permit, Wakeup& wakeup);

/// Completes a verified TLS handshake with the origin.
Task<std::optional<Failure>> secure(Stream& stream, Permit& permit, Alpn alpn, Wakeup& wakeup);

/// A new HTTP connection to the permit's origin, in the client's version if the origin speaks it.
Task<std::optional<UpstreamConnection>> dial_http(Permit& permit, bool prefer_http2,
                                                  Wakeup& wakeup);

}  // namespace devbox::proxy
