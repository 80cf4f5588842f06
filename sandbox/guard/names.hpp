#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"
#include "sys/file.hpp"

/// Which files are secrets, and what the sandbox reads in their place.
namespace devbox::sandbox {

/// Editors' and people's copies of such a file count too.
bool is_secret_name(std::string_view name);

/// Whether people give this name to SSH keys, though to other files as well.
bool is_key_like_name(std::string_view name);

/// Whether `content` starts as an SSH private key does.
bool is_private_key(std::string_view content);

/// Whether `name` is what an editor or a script calls its draft or backup of the file `original`.
bool is_draft_of(std::string_view name, std::string_view original);

/// Whether `content` is PEM with certificates or public keys, and nothing else of worth.
bool is_public_pem(std::string_view content);

/// What the secret file `name` reads as: for a dotenv file its keys, otherwise one line of advice.
std::string stand_in(std::string_view name, std::string_view content);

/// Whether `path` is, or lies in, a directory below `root` that a package manager fills.
bool is_dependency(const sys::Path& path, const sys::Path& root);

bool has_component(const sys::Path& path, std::string_view name);

/// `fs.hide` or `fs.reveal`. As in .gitignore, a glob without a slash matches at any depth, and
/// one with a slash starts at the project unless it is absolute.
class PathGlobs {
 public:
  PathGlobs(const std::vector<std::string>& globs, const sys::Path& project);

  bool matches(std::string_view directory, std::string_view name) const;
  /// Whether a glob matches `path` or a directory above it, below `root`.
  bool covers(sys::Path path, const sys::Path& root) const;

 private:
  std::string project_;
  std::vector<config::Glob> names_;
  std::vector<config::Glob> relative_;
  std::vector<config::Glob> absolute_;
};

}  // namespace devbox::sandbox
