#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Names the package that a request to a registry is for, and holds it to `packages`.
std::unique_ptr<Filter> packages_filter(Request& request);

}  // namespace devbox::proxy
