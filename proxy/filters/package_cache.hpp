#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Answers a download from the package cache, or keeps the origin's reply there.
std::unique_ptr<Filter> package_cache_filter(Request& request);

}  // namespace devbox::proxy
