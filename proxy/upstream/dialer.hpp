#pragma once

#include "proxy/passage.hpp"

/// Every connection that leaves the host starts here, for a passage that was admitted. A function
/// that returns nothing has told the passage why.
namespace devbox::proxy {

/// Resolves the destination, vets its addresses and connects to one of those that pass, or has the
/// company proxy connect.
Task<std::unique_ptr<Stream>> dial(Passage& passage, Wakeup& wakeup);

/// Completes a verified TLS handshake with the origin.
Task<std::optional<Failure>> secure(Stream& stream, Passage& passage, Offer offer, Wakeup& wakeup);

/// A new HTTP connection to the passage's origin, in the client's version if the origin speaks it.
Task<std::optional<Link>> dial_http(Passage& passage, bool prefer_http2, Wakeup& wakeup);

}  // namespace devbox::proxy
