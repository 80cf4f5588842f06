#pragma once

#include <functional>
#include <string>

#include "workspace/fork/store.hpp"

namespace devbox::workspace::fork {

/// Runs `work` in a child process that has joined `user_namespace`, where no mode keeps it from the
/// user's files. Passes on the result, or throws the error. It forks, so no other thread may hold
/// a lock.
std::string within(int user_namespace, std::initializer_list<int> also_kept,
                   const std::function<std::string()>& work);

/// Moves this process into `mount_namespace`, and mounts each layer there over its own host
/// directory. `lower` gives what a layer's changes lie on. A `throwaway` overlay never waits for
/// the disk.
void mount_overlays(int mount_namespace, const std::vector<Layer>& layers,
                    const std::function<sys::Path(const Layer&)>& lower, bool throwaway);

/// Lets this process, which must have one thread, use the user's files whatever their modes: a
/// sandbox may leave files that their owner cannot read. Does nothing where that is not allowed.
void override_own_modes();

}  // namespace devbox::workspace::fork
