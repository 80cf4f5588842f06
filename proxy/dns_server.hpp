#pragma once

#include "proxy/admission/services.hpp"

/// The sandbox's name server. It asks nobody, so no lookup can carry data out. Denied names get an
/// address like any other: the client then connects, and is told why it is refused.
namespace devbox::proxy {

Task<> serve_dns_datagrams(Services& services, sys::Descriptor socket);
Task<> serve_dns_stream(Client& client, Stream& stream, Wakeup& wakeup);

}  // namespace devbox::proxy
