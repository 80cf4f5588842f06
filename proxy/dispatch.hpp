#pragma once

#include "proxy/admission/services.hpp"

namespace devbox::proxy {

/// Serves one captured connection to its end: finds out where it was going and what it speaks, and
/// hands it to the DNS server, to HTTP or to a tunnel.
Task<> serve_connection(Services& services, sys::Descriptor socket, Flow flow);

}  // namespace devbox::proxy
