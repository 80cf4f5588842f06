#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox/fork/store.hpp"
#include "sandbox/git/config.hpp"
#include "sandbox/guard/site.hpp"

namespace devbox::sandbox::fork {

/// What the guards find in the host's forked trees.
struct Stock {
  explicit Stock(Site& site);

  /// Counts `path` among the landmarks if it has the name of one.
  void note(const sys::Path& path);

  std::set<sys::Path> landmarks;
  /// The masked files and directories whose content is not in git's history anyway.
  std::vector<sys::Path> secrets;
};

/// What a fork sees of a repository's config. Nothing if `content` is no config.
std::optional<git::Config> shown_config(std::string_view content);

/// Fills each project layer's shield, which lies between the fork and the host: an empty file for
/// each secret, and settings without their credentials. A mask is only a mount, and renaming the
/// file below one would copy its content into the fork, where no mask follows it.
void raise_shields(const FilePlan& plan, const std::vector<Layer>& layers);

}  // namespace devbox::sandbox::fork
