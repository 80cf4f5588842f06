#pragma once

#include <span>
#include <string>

#include "sys/file.hpp"

namespace devbox::sandbox::image {

/// Has skopeo copy an image to `directory`, with the user's own logins, mirrors and signature rules
/// and no program from `writable`. The manifest is checked before any part is asked for.
void download(const std::string& reference, const sys::Path& directory,
              std::span<const sys::Path> writable);

}  // namespace devbox::sandbox::image
