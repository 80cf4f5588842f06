#pragma once

#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::sandbox::image {

struct Manifest {
  /// In hex, computed from content that was checked, so no image can pass for another.
  std::string digest;
  std::vector<sys::Descriptor> layers;   ///< Lowest first.
  std::vector<std::string> environment;  ///< As `NAME=VALUE`.
};

/// Finds the image for this machine in `directory`: an OCI layout, what `docker save` wrote, or
/// what skopeo copied to `dir:`. Throws if there is none, or a part is not what its digest says.
Manifest read_manifest(const sys::Path& directory);

}  // namespace devbox::sandbox::image
