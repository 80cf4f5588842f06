#pragma once

#include "proxy/admission/services.hpp"

namespace devbox::proxy {

/// The filters that a proxy needs, from the one nearest the client to the one nearest the origin.
std::vector<HeadFilter> filters_for(const Setup& setup);

}  // namespace devbox::proxy
