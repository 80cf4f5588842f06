#pragma once

#include <optional>
#include <string>
#include <string_view>

/// Compares git's index files with each other. It runs no git, since they need be in no repository.
namespace devbox::workspace::git {

struct Staged {
  /// Each entry's mode, id, flags and name, without the file status that git keeps refreshing.
  /// Forks store a digest of it.
  std::string entries;
  /// No extension follows that git must understand, as in a split index.
  bool is_complete;
};

/// Nothing unless `index` is whole, and of version 2 to 4.
std::optional<Staged> read_staged(std::string_view index);

/// Whether two index files differ in nothing but the file status that they cache, as after
/// `git status`. False where it cannot tell.
bool is_refresh_of(std::string_view later, std::string_view earlier);

}  // namespace devbox::workspace::git
