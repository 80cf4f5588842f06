#pragma once

#include <cstdint>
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

/// What a registry's manifest says of an image that is yet to be downloaded.
struct Offer {
  std::string instance;     ///< If it is an index, the digest of the manifest for this machine.
  std::uint64_t bytes = 0;  ///< Otherwise, the size of its parts.
};

/// Throws if there is no image for this machine, it is too large, or a part lies at a URL.
Offer read_offer(std::string manifest);

}  // namespace devbox::sandbox::image
