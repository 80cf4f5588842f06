#pragma once

#include <optional>
#include <string>

#include "sys/file.hpp"

namespace devbox::workspace::git {

/// Where a work tree's repository is, as real paths (gitrepository-layout(5)).
struct Repository {
  sys::Path work_tree;
  sys::Path directory;  ///< Holds this work tree's HEAD and index.
  sys::Path common;     ///< Holds objects, config and hooks. Differs for a linked work tree.
  /// Anyone can write a `.git` file that names any directory. This says that the directory names
  /// the work tree in turn.
  bool owns_work_tree = false;
};

std::optional<Repository> find_repository(const sys::Path& work_tree);

/// The content of a plain file that is reached through no link. Nothing for anything else, and for
/// a file too large to be one of git's text files.
std::optional<std::string> read_plain(const sys::Path& path);

/// The path in a `.git`, `commondir` or `gitdir` file.
std::string_view pointer_text(std::string_view content);
/// Where that path leads, from `base`.
sys::Path pointer_target(std::string_view content, const sys::Path& base);

}  // namespace devbox::workspace::git
