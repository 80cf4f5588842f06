#pragma once

#include "proxy/io/loop.hpp"
#include "proxy/leg.hpp"

namespace devbox::proxy::credentials {

/// Reads the body of `request` to its end, in place of the origin: it answers `Expect` and takes
/// that out of the head. Trailers are dropped.
Task<Result<std::string>> read_whole_body(Leg& downstream, Head& request, std::size_t limit,
                                          Wakeup& wakeup);

}  // namespace devbox::proxy::credentials
