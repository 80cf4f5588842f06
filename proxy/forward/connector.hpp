#pragma once

#include "proxy/admission/permit.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/io/stream.hpp"

namespace devbox::proxy {

struct Connected {
  std::unique_ptr<Stream> stream;
  VettedEndpoint endpoint;
};

/// Connects to whichever of `endpoints` answers first, starting them a moment apart so that a dead
/// family or address costs little (RFC 8305). `peer` names them in a failure.
Task<Result<Connected>> connect_first(const std::vector<VettedEndpoint>& endpoints,
                                      const std::string& peer, Wakeup& wakeup);

}  // namespace devbox::proxy
