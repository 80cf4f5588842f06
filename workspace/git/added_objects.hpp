#pragma once

#include "config/locations.hpp"
#include "workspace/git/object_keys.hpp"

namespace devbox::workspace::git {

/// The objects that sandboxes have added to any repository of a project. Each run appends their
/// keys to a file in devbox's state, which the work trees of one repository share.
class AddedObjects {
 public:
  /// Opens all that it needs, so that it works in a confined process. Throws if it cannot.
  explicit AddedObjects(const config::Locations& locations);

  /// Throws if the disk does not take them.
  void add(const std::vector<ObjectKey>& keys);
  bool has(const ObjectKey& key);

  /// For a pack's index that a sandbox can change in place. Nothing counts for being in it.
  void distrust(int file) { add({key_of_file(file)}); }
  bool distrusts(int file) { return has(key_of_file(file)); }

 private:
  struct File {
    sys::Descriptor descriptor;
    off_t read = 0;
  };

  static ObjectKey key_of_file(int file);
  void read_more(File& file);

  std::vector<File> files_;
  std::vector<ObjectKey> sorted_;
  std::vector<ObjectKey> recent_;
};

}  // namespace devbox::workspace::git
