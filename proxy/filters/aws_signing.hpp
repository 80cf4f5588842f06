#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Signs again, with the real key, a request that is signed with the stand-in of an AWS key.
std::unique_ptr<Filter> aws_signing_filter(Request& request);

}  // namespace devbox::proxy
