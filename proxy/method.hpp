#pragma once

#include "config/network_policy.hpp"
#include "proxy/route.hpp"

namespace devbox::proxy {

/// Many origins let a field such as X-HTTP-Method-Override replace a request's method. Of the two,
/// this is the one that fares worse under `policy`. It points into `request`.
Result<std::string_view> method_to_judge(const Head& request, const Destination& destination,
                                         const config::NetworkPolicy& policy);

}  // namespace devbox::proxy
