#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Names what an MCP, GraphQL or git request does. Where the decision needs that, it reads the body
/// first. Otherwise it only looks on while the body streams by.
std::unique_ptr<Filter> operations_filter(Request& request);

}  // namespace devbox::proxy
