#pragma once

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// The host's system directories, read-only, and the sandbox's own /proc, /dev, /tmp and /run.
void add_system(Layout& layout);

/// Replaces those files of /etc that would not work inside. Comes after everything that is bound.
void adapt_etc(Layout& layout);

/// The private `XDG_RUNTIME_DIR`.
sys::Path runtime_directory();

}  // namespace devbox::sandbox
