#pragma once

#include "sandbox/backend.hpp"

namespace devbox::sandbox {

class Cgroup;

/// Isolates with bwrap's namespaces, seccomp, Landlock and a cgroup, on the host's kernel.
/// `shared`, which must outlive it, takes the place of a cgroup with the plan's limits.
std::unique_ptr<Backend> make_bwrap_backend(const Cgroup* shared = nullptr);

}  // namespace devbox::sandbox
