#pragma once

#include <vector>

#include "sys/file.hpp"

namespace devbox::runtime {

/// Takes from this process, which has one thread, all that a proxy does not need. It can still read
/// the system's directories, less the real paths `kept`. Without `egress` it has no use for TLS.
void confine_as_proxy(bool egress, const std::vector<sys::Path>& kept);

}  // namespace devbox::runtime
