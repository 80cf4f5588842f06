#pragma once

#include <string>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// The content of one of the user's own settings files, or nothing if it is missing. One that lies
/// where a sandbox can write is read only if no link there leads to it.
std::string read_dotfile(Layout& layout, const sys::Path& path);

/// Shows the host's `source` read-only at `relative` in the private home, along with what the links
/// directly in it point to. False if it cannot be shown.
bool share(Layout& layout, const sys::Path& source, const sys::Path& relative);

}  // namespace devbox::sandbox
