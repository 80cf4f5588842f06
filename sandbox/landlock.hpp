#pragma once

#include <vector>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// The Landlock ruleset for the sandbox whose root `root` leads to, or none where the kernel has
/// nothing to add. It keeps signals and abstract sockets inside, even through an inherited socket.
///
/// With `strict_sockets` it also refuses every socket file that was made outside, but for the
/// channels. The kernel then refuses mounts too, so nested sandboxes like bwrap cannot start.
/// Throws if the kernel cannot do that.
sys::Descriptor landlock_ruleset(bool strict_sockets, const sys::Path& root);

/// Leaves the calling thread, and those that it starts, no access to files but to read those at or
/// below `paths`, and no way into other processes. Does nothing where the kernel has no Landlock.
void keep_only_reading(const std::vector<sys::Path>& paths);

/// The same, but it can list and read all below `readable`, and do anything below `writable`.
void keep_only_trees(const std::vector<sys::Path>& readable, const std::vector<sys::Path>& writable,
                     const sys::Descriptor& also_writable);

}  // namespace devbox::sandbox
