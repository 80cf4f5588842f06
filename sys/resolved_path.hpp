#pragma once

#include <span>
#include <vector>

#include "sys/file.hpp"

namespace devbox::sys {

/// How a path resolves on the host.
struct ResolvedPath {
  struct Link {
    Path path;  ///< Without links in its directories.
    Path text;
  };

  /// Follows the absolute `path`. What does not exist is taken as written.
  static ResolvedPath of(const Path& path);

  /// Whether one of the links lies below one of `roots`.
  bool has_link_in(std::span<const Path> roots) const;

  Path end;
  mode_t mode = 0;  ///< Of `end`; zero if nothing is there.
  std::vector<Link> links;
};

bool is_within_any(const Path& path, std::span<const Path> roots);

/// Whether there is anything at `path`, links followed.
bool is_present(const Path& path);

/// The sorted paths of the entries of `directory`; none if it cannot be read.
std::vector<Path> children_of(const Path& directory);

}  // namespace devbox::sys
