#pragma once

#include <span>
#include <vector>

#include "config/policy/network_policy.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy {

struct RequestLine {
  std::string method;
  std::string target;
};

/// Many origins let a `_method` parameter, or a field such as X-HTTP-Method-Override or
/// X-Original-URL, replace the method or the path. These are all the lines that an origin may then
/// serve, the written one first. There are none if the request has no override.
Result<std::vector<RequestLine>> overridden_lines(std::string_view method, std::string_view target,
                                                  const Fields& fields);

/// The first of `lines` that `policy` denies at the destination of `access`; else the first that no
/// rule names; else the first. There must be one.
const RequestLine& worst_line(std::span<const RequestLine> lines, config::Access access,
                              const config::NetworkPolicy& policy);

}  // namespace devbox::proxy
