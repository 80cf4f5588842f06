#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Copies what passes to the log. Next to the client, it sees stand-ins and never the credentials
/// that replace them.
std::unique_ptr<Filter> capture_filter(Request& request);

}  // namespace devbox::proxy
