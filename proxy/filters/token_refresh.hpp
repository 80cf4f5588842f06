#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Answers a request to the token URL of a login, with stand-ins.
///
/// A refresh token works once, so its successor must reach the host's file whatever the sandbox
/// does. devbox therefore sends a request of its own, under the agent's locks, in a task that
/// outlives the client's connection and that a closing proxy waits for.
std::unique_ptr<Filter> token_refresh_filter(Request& request);

}  // namespace devbox::proxy
