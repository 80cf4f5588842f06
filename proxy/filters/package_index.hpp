#pragma once

#include "proxy/forward/filter.hpp"
#include "proxy/packages/url.hpp"

namespace devbox::proxy {

/// Takes the versions that are too young out of the index that `request` asks for.
std::unique_ptr<Filter> package_index_filter(Request& request, packages::PackageUrl url);

}  // namespace devbox::proxy
