#pragma once

#include "config/network_policy.hpp"
#include "proxy/failure.hpp"
#include "proxy/message.hpp"

namespace devbox::proxy {

/// What an origin may serve in place of the method and target of a request.
struct Override {
  std::string method;
  std::string target;
};

/// Many origins let a `_method` parameter, or a field such as X-HTTP-Method-Override or
/// X-Original-URL, replace the method or the path. This is the reading that fares worst under
/// `policy`, or nothing if none fares worse than the request as it is `written`.
Result<std::optional<Override>> worst_override(const config::Access& written, const Fields& fields,
                                               const config::NetworkPolicy& policy);

}  // namespace devbox::proxy
