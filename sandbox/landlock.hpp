#pragma once

#include "sys/file.hpp"

namespace devbox::sandbox {

/// The Landlock ruleset for the sandbox whose root `root` leads to, or none where the kernel has
/// nothing to add. It keeps signals and abstract sockets inside, even through an inherited socket.
///
/// With `strict_sockets` it also refuses every socket file that was made outside, but for the
/// channels. The kernel then refuses mounts too, so nested sandboxes like bwrap cannot start.
/// Throws if the kernel cannot do that.
sys::Descriptor landlock_ruleset(bool strict_sockets, const sys::Path& root);

}  // namespace devbox::sandbox
