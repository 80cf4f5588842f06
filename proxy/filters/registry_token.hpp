#pragma once

#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Watches an image registry name its token server, and that server give out a token to anyone.
/// The package cache then knows which layers are public.
std::unique_ptr<Filter> registry_token_filter(Request& request);

}  // namespace devbox::proxy
