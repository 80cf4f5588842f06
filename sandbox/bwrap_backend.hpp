#pragma once

#include "sandbox/backend.hpp"

namespace devbox::sandbox {

/// Isolates with bwrap's namespaces, seccomp, Landlock and a cgroup, on the host's kernel.
std::unique_ptr<Backend> make_bwrap_backend();

}  // namespace devbox::sandbox
