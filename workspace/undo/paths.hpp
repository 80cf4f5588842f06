#pragma once

#include <string_view>

/// What an absolute path says of a file, and of its part in a repository (gitrepository-layout(5)).
namespace devbox::workspace::undo {

inline std::string_view parent_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

/// The outermost directory whose name ends in `.git` and that `path` lies below, or nothing.
inline std::string_view git_directory_of(std::string_view path) {
  const std::size_t at = path.find(".git/");
  return at == path.npos ? std::string_view() : path.substr(0, at + 4);
}

/// The rest of the path, from its slash on. Empty if there is no such directory.
inline std::string_view within_git(std::string_view path) {
  const std::string_view directory = git_directory_of(path);
  return directory.empty() ? directory : path.substr(directory.size());
}

inline bool is_git_ref(std::string_view path) {
  return within_git(path).find("/refs/") != path.npos;
}

inline bool is_git_object(std::string_view path) {
  return within_git(path).find("/objects/") != path.npos && !is_git_ref(path);
}

inline bool is_git_index(std::string_view path) {
  return within_git(path).ends_with("/index") && !is_git_ref(path);
}

}  // namespace devbox::workspace::undo
