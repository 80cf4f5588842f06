#pragma once

#include "workspace/gate/gate.hpp"

/// Without the view nothing is seen as it happens. So a run with `--direct` starts with masks and
/// read-only mounts for what is there, and ends with one sweep that puts its changes to guarded
/// files through the gate.
namespace devbox::workspace::direct {

struct Item {
  sys::Path path;
  Place place;
  unsigned char type;
};

struct Inventory {
  /// Every guarded or secret file, guarded link, socket, and directory that is hidden or read-only.
  std::vector<Item> items;
  /// Directories that no absolute path can look into, while git's relative ones can.
  std::vector<sys::Path> too_deep;
  /// Writable files with the name of a git object or of the index of a pack.
  std::vector<sys::Path> object_files;
};

/// Surveys and walks all of the grants, dependencies too.
Inventory take_inventory(Gate& gate);

/// The keys of the git objects in these files, sorted. `on_failure` hears of a file that is not
/// read.
std::vector<git::ObjectKey> object_keys(const std::vector<sys::Path>& files,
                                        const std::function<void(const sys::Path&)>& on_failure);

/// The entries of the writable grants that have one of these numbers.
std::vector<sys::Path> find_inodes(const Plan& plan, const std::set<ino_t>& inodes);

}  // namespace devbox::workspace::direct
