#pragma once

#include <span>
#include <vector>

#include "sandbox/files/mount.hpp"
#include "sandbox/vm/link/messages.hpp"

namespace devbox::sandbox::vm {

/// Where the file servers' sandbox has the tree that they share.
inline constexpr const char* shared_root = "/guest";

/// A plan's mounts, split between the host and the guest. The host's part alone decides what the
/// guest can reach. It has no /proc and no /dev, through which the guest could act on the host.
struct Tree {
  /// The guest caches what is read-only, unless it lies in one of `grants`.
  static Tree split(std::span<const Mount> mounts, std::span<const sys::Path> grants);

  std::vector<Mount> shared;  ///< Below `shared_root`.
  /// Those of its file systems that are in the host's memory, and that the guest can fill.
  std::vector<sys::Path> to_bound;
  std::vector<GuestMount> guest;
};

}  // namespace devbox::sandbox::vm
