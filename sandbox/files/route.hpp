#pragma once

#include <span>
#include <vector>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// How a path resolves on the host.
struct Route {
  struct Link {
    sys::Path path;  ///< Without links in its directories.
    sys::Path text;
  };

  /// Follows the absolute `path`. What does not exist is taken as written.
  static Route of(const sys::Path& path);

  /// Whether one of the links lies below one of `roots`.
  bool has_link_in(std::span<const sys::Path> roots) const;

  sys::Path end;
  mode_t mode = 0;  ///< Of `end`; zero if nothing is there.
  std::vector<Link> links;
};

bool is_within_any(const sys::Path& path, std::span<const sys::Path> roots);

/// Whether there is anything at `path`, links followed.
bool is_present(const sys::Path& path);

/// The sorted paths of the entries of `directory`; none if it cannot be read.
std::vector<sys::Path> children_of(const sys::Path& directory);

}  // namespace devbox::sandbox
