#pragma once

#include "proxy/admission/services.hpp"

namespace devbox::proxy {

/// Serves one captured connection to its end: finds out where it was going and what it speaks, and
/// hands it to the DNS server, to HTTP or to a tunnel.
Task<> serve_connection(Services& services, sys::Descriptor socket, Flow flow);

/// Whether a client at `source` has dialled the listener itself, and was not redirected to it.
bool is_direct(const config::Address& source);

}  // namespace devbox::proxy
