#pragma once

#include "proxy/admission/services.hpp"

namespace devbox::proxy {

enum class TunnelMode {
  permanent,
  /// The client has said nothing yet, and may be waiting for the origin to speak. If it speaks
  /// first after all, the tunnel is given up so that its bytes can be inspected.
  until_client_speaks,
};

/// Admits, dials and relays a connection without looking inside. Where devbox has taken the
/// client's TLS off, it puts verified TLS to the origin on. False if the tunnel was given up.
Task<bool> tunnel(Client& client, Stream& downstream, Destination destination, TunnelMode mode,
                  Wakeup& wakeup);

}  // namespace devbox::proxy
