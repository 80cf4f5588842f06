#pragma once

#include <vector>

#include "config/policy/network_policy.hpp"
#include "proxy/failure.hpp"
#include "proxy/message.hpp"

namespace devbox::proxy {

/// What an origin may serve in place of the method and target of a request.
struct Override {
  std::string method;
  std::string target;
};

/// Many origins let a `_method` parameter, or a field such as X-HTTP-Method-Override or
/// X-Original-URL, replace the method or the path. These are the readings that fare worst under
/// `policy`, with the request as it is `written` first if it is among them. There are none if it
/// has no override, or if all are allowed.
Result<std::vector<Override>> worst_readings(const config::Access& written, const Fields& fields,
                                             const config::NetworkPolicy& policy);

}  // namespace devbox::proxy
