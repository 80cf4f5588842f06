#pragma once

#include <span>
#include <string>
#include <vector>

#include "sandbox/files/unpacked_image.hpp"
#include "sandbox/image/download.hpp"

namespace devbox::sandbox::image {

/// The unpacked images of all projects, by digest. A reference is a registry's, or the absolute
/// path of an archive.
class Cache {
 public:
  /// Below devbox's `state`. It changes nothing.
  explicit Cache(const sys::Path& state);

  const sys::Path& directory() const { return directory_; }

  /// An image without files if it has not been fetched. A changed archive counts as another.
  Image find(const std::string& reference) const;
  /// Fetches it if need be, with no program from `writable`, and then forks.
  Image get(const std::string& reference, std::span<const sys::Path> writable,
            const Network& network) const;
  /// Removes those that no run is using.
  void clean() const;

 private:
  sys::Descriptor take_turn() const;
  void fetch(const std::string& reference, std::span<const sys::Path> writable,
             const Network& network) const;

  sys::Path directory_;
  sys::Path scratch_ = directory_ / "new";  ///< For whoever has the turn.
};

}  // namespace devbox::sandbox::image
