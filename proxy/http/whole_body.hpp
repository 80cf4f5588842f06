#pragma once

#include "proxy/http/http_stream.hpp"
#include "proxy/io/loop.hpp"

namespace devbox::proxy {

/// Reads the body of `request` to its end, in place of the origin: it answers `Expect` and takes
/// that out of the head. Trailers are dropped.
Task<Result<std::string>> read_whole_body(HttpStream& downstream, Head& request, std::size_t limit,
                                          Wakeup& wakeup);

}  // namespace devbox::proxy
