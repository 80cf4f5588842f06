#pragma once

#include "workspace/direct/inventory.hpp"
#include "workspace/direct/ledger.hpp"

namespace devbox::workspace::direct {

/// Writes the run's ledger to `ledger`, and mounts its masks and read-only files in
/// `mount_namespace`, from which the grants are then bound. This process moves into that namespace,
/// and has to be in the user namespace that owns it. Returns the files that have a stand-in.
Summary guard_grants(Gate& gate, std::chrono::nanoseconds launch, const sys::Path& ledger,
                     int mount_namespace);

}  // namespace devbox::workspace::direct
