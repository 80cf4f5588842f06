#pragma once

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Covers a settings file that is visible inside, such as an installation's own npmrc, with a copy
/// that lacks the lines that hold credentials. Does nothing if it has none.
void censor_settings(Layout& layout, const sys::Path& file);

}  // namespace devbox::sandbox
