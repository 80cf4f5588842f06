#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"
#include "sys/file.hpp"

namespace devbox::workspace {

/// `fs.hide` or `fs.reveal`. As in .gitignore, a glob without a slash matches at any depth, and
/// one with a slash starts at the project unless it is absolute.
class PathGlobs {
 public:
  PathGlobs(const std::vector<std::string>& globs, const sys::Path& project);

  bool matches(std::string_view directory, std::string_view name) const;
  /// Whether a file can match in one directory and not in another.
  bool has_anchored() const { return !relative_.empty(); }

 private:
  std::string project_;
  std::vector<config::Glob> names_;
  std::vector<config::Glob> relative_;
  std::vector<config::Glob> absolute_;
};

}  // namespace devbox::workspace
