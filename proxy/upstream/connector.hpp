#pragma once

#include "proxy/failure.hpp"
#include "proxy/io/stream.hpp"
#include "proxy/upstream/resolver.hpp"

namespace devbox::proxy {

struct Connected {
  std::unique_ptr<Stream> stream;
  Located address;
};

/// Connects to whichever of `addresses` answers first, starting them a moment apart so that a dead
/// family or address costs little (RFC 8305). `peer` names them in a failure.
Task<Result<Connected>> connect_first(const std::vector<Located>& addresses, std::uint16_t port,
                                      const std::string& peer, Wakeup& wakeup);

}  // namespace devbox::proxy
