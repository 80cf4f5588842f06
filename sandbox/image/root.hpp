#pragma once

#include <vector>

#include "sandbox/files/mount.hpp"

namespace devbox::sandbox::image {

/// Makes the image at `image` the root below `mounts`, by an overlay at `place` in the mount
/// namespace that the back end starts in. A layer above the image has the way to each of `mounts`,
/// so no link of the image can redirect one. That layer takes over the plain files. It forks.
void mount_root(const sys::Path& image, const sys::Path& place, int mount_namespace,
                std::vector<Mount>& mounts);

}  // namespace devbox::sandbox::image
