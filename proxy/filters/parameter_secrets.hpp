#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Puts secrets into the query parameters and form fields that they are bound to, and binds the
/// tokens that an origin gives in exchange.
std::unique_ptr<Filter> parameter_secrets_filter(Request& request);

}  // namespace devbox::proxy
