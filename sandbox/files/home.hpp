#pragma once

#include <string>
#include <vector>

#include "sandbox/files/plan.hpp"
#include "sys/descriptor.hpp"

namespace devbox::sandbox {

/// The private home during one run. Earlier runs may have left anything in it, so no link there is
/// followed.
class PrivateHome {
 public:
  /// Creates `directory` and puts `entries` in it.
  PrivateHome(const sys::Path& directory, const std::vector<HomeEntry>& entries);

  /// Removes the empty files that served as mount points, unless another run still uses the home.
  /// Returns the visible names that are new at its top, where the user may not expect them.
  std::vector<std::string> finish();

 private:
  sys::Descriptor open_directory(const sys::Path& relative) const;
  void put(const HomeEntry& entry);

  sys::Path directory_;
  sys::Descriptor root_;
  sys::Descriptor lock_;
  std::vector<sys::Path> mount_points_;
  std::vector<sys::Path> at_start_;
};

}  // namespace devbox::sandbox
