#pragma once

#include <span>

#include "sys/file.hpp"

namespace devbox::sandbox::image {

/// Unpacks tar files, plain or compressed, over each other in the directory `root`, as the layers
/// of an OCI image. No name or link leads out of it. All becomes the user's, without special files,
/// setuid bits or extended attributes. The work is done by a confined child, so it forks.
void unpack(std::span<const sys::Descriptor> layers, const sys::Path& root);

}  // namespace devbox::sandbox::image
