#pragma once

#include "sys/descriptor.hpp"

namespace devbox::sandbox {

/// A file that holds the sandbox's seccomp program. It closes the kernel's risky corners, and
/// leaves namespaces and mounts to the sandboxes that browsers and agents start inside.
sys::Descriptor seccomp_filter(bool allow_tracing);

}  // namespace devbox::sandbox
