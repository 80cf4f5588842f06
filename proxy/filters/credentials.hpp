#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Checks the request for secret values and foreign credentials, swaps stand-ins for values, and
/// swaps them back in the reply.
std::unique_ptr<Filter> credentials_filter(Request& request);

}  // namespace devbox::proxy
