#pragma once

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Covers what must not be reached in the binds that are not behind the gate, such as toolchains:
/// the host's sockets, which a read-only bind does not stop, and the paths that `fs.hide` spells
/// out. Comes after everything that is bound.
void cover_outside_grants(Layout& layout);

}  // namespace devbox::sandbox
