#pragma once

#include "config/locations.hpp"
#include "proxy/cache/store.hpp"

namespace devbox::runtime {

/// The files of the package cache, which any number of runs use at once. They lie in devbox's
/// state, where no sandbox can look. A failure only means a miss, so nothing throws.
class PackageCache {
 public:
  /// One that has nothing and takes nothing.
  PackageCache() = default;
  PackageCache(const config::Locations& locations, std::uint64_t most_bytes)
      : directory_(directory(locations)), most_bytes_(most_bytes) {}

  static sys::Path directory(const config::Locations& locations) {
    return locations.state / "package-cache";
  }

  proxy::cache::File open(const std::string& url, bool may_add) const;
  /// Past the limit, the files go that have been unused longest.
  void keep(const std::string& url, const sys::Descriptor& file) const;
  void drop(const std::string& url) const;

 private:
  /// So that one file does not push out all others.
  std::uint64_t largest_file() const { return most_bytes_ / 4; }
  sys::Path path_of(const std::string& url) const;
  /// Returns the size of what is left.
  std::uint64_t trim() const;

  sys::Path directory_;
  std::uint64_t most_bytes_ = 0;
};

}  // namespace devbox::runtime
