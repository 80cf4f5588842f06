#pragma once

#include <map>
#include <string>
#include <vector>

#include "sandbox/files/mount.hpp"

namespace devbox::config {
struct Locations;
struct Settings;
}  // namespace devbox::config

namespace devbox::sandbox {

using Environment = std::map<std::string, std::string>;

/// This process's environment.
Environment host_environment();

/// A file that devbox makes for one run. It replaces what the sandbox would otherwise find at
/// `path`, which is absolute. Below the home directory it is an ordinary file of the private home.
struct ProvidedFile {
  sys::Path path;
  std::string content;
};

struct FileRequest {
  std::vector<std::string> command;
  sys::Path directory;  ///< The current directory, without links.
  Environment host;
  /// What other parts of devbox add: trust stores, placeholders for credentials.
  std::vector<ProvidedFile> files;
  Environment variables;
  /// Host variables that stay outside even if the settings pass them.
  std::vector<std::string> withheld;
};

/// Everything the command sees of files and variables.
struct FilePlan {
  std::vector<Mount> mounts;  ///< In order.
  Environment environment;    ///< Complete. Values may be secret: keep them off command lines.
  sys::Path directory;
  /// What to execute inside, with the request's command as its arguments. Empty if it is nowhere.
  sys::Path program;
  /// Host directories that the sandbox can write. Run no host program from below one.
  std::vector<sys::Path> writable;
  /// To show before the command starts. Not yet made printable.
  std::vector<std::string> notices;
};

/// Looks at the host and changes nothing. Throws for a project or a path that cannot be granted.
FilePlan plan_files(const config::Settings& settings, const config::Locations& locations,
                    const FileRequest& request);

}  // namespace devbox::sandbox
