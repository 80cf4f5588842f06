#pragma once

#include <map>
#include <optional>
#include <string>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// An unpacked image. Its links lead nowhere on the host: each path here is read as the sandbox
/// would read it.
struct Image {
  /// Where `path` leads. What does not exist of it is taken as written.
  sys::Path resolve(const sys::Path& path) const;
  bool has(const sys::Path& path) const;
  /// Whether `name` is a path that it has, or a program on its `PATH`.
  bool has_program(const std::string& name) const;
  /// Nothing unless it is a regular file of modest size.
  std::optional<std::string> read(const sys::Path& path) const;

  sys::Path path;        ///< Of its root, on the host. Empty in a dry run that has not fetched it.
  sys::Descriptor root;  ///< Its lock keeps `devbox clean` away.
  std::map<std::string, std::string> environment;
};

}  // namespace devbox::sandbox
