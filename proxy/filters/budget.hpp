#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Counts a request against `limits.sent`. One of a known size that does not fit is refused whole,
/// and any other is cut at the last byte that does.
std::unique_ptr<Filter> budget_filter(Request& request);

}  // namespace devbox::proxy
