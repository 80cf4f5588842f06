#pragma once

#include <map>
#include <vector>

#include "sandbox/guard/site.hpp"

/// What git sees inside the sandbox in place of the host's settings.
namespace devbox::sandbox {

/// Keeps git from recording anything at `masked`, and from trying to stash or clean those and the
/// `untracked` files, which it could not remove.
void keep_out_of_git(Site& site, const std::vector<sys::Path>& masked,
                     const std::vector<sys::Path>& untracked);

/// Gives each repository a private copy of its config, without credentials.
class PrivateConfigs {
 public:
  explicit PrivateConfigs(Site& site) : site_(site) {}

  /// Shows the copy at `path`, making it from `content` the first time. False if that is no config.
  bool cover(const sys::Path& path, std::string_view content);
  /// Brings what the host has changed in `path`, which now has `content`, into the copy.
  void follow(const sys::Path& path, std::string_view content);
  /// Adds the copies' new remotes and tracking settings to the host's files.
  void finish();

 private:
  struct Copy {
    sys::Path name;
    git::Config start;
  };

  void carry(const sys::Path& path, const Copy& copy);

  Site& site_;
  sys::Path directory_;
  std::map<sys::Path, Copy> copies_;
};

}  // namespace devbox::sandbox
