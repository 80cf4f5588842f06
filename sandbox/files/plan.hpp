#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/user_setup.hpp"
#include "sandbox/files/mount.hpp"
#include "workspace/plan.hpp"

namespace devbox::config {
struct Settings;
}  // namespace devbox::config

namespace devbox::sandbox {

using Environment = std::map<std::string, std::string>;

/// This process's environment.
Environment host_environment();

/// A file that devbox makes for one run. It replaces what the sandbox would otherwise find at
/// `path`, which is absolute. Below the home directory it is an ordinary file of the private home.
/// A path that ends in a slash is an empty directory in memory, which no other run shares.
struct ProvidedFile {
  sys::Path path;
  std::string content;
};

struct Image;

struct FileRequest {
  std::vector<std::string> command;
  sys::Path directory;  ///< The current directory, without links.
  Environment host;
  /// What other parts of devbox add: trust stores, placeholders for credentials.
  std::vector<ProvidedFile> files;
  Environment variables;
  /// Host variables that stay outside even if the settings pass them.
  std::vector<std::string> withheld;
  /// For a shim: the host variables that were set for this very command.
  std::optional<std::vector<std::string>> given;
  bool shell = false;  ///< The user will type in a shell, which gets their start-up files.
  const Image* image = nullptr;  ///< Gives the system's files in place of the host.
};

/// What devbox keeps in the private home. Whatever else the sandbox left at `path` makes way.
struct HomeEntry {
  enum class Kind {
    directory,
    mount_point,  ///< A file of any content.
    file,         ///< A file with `content`.
    seed,         ///< A file that starts with `content` and then belongs to the sandbox.
    link,         ///< A symbolic link that reads `content`.
  };

  Kind kind;
  sys::Path path;  ///< Relative to the home.
  std::string content;
};

/// The editor that `--with ide` connects.
struct EditorLink {
  /// Above the range from which the kernel gives out ports.
  static constexpr std::uint16_t inside_port = 64'321;

  std::uint16_t port;  ///< On the host's loopback.
  std::string token;
  std::string inside_token;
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
  sys::Path home;  ///< The private home, as the host names it.
  std::vector<HomeEntry> home_entries;
  /// Where the home shows the user's own settings. A fork can change them for itself.
  std::vector<sys::Path> shared;
  /// Holds the caches that the project's tools share, laid out like a home. Empty for an agent.
  sys::Path downloads;
  /// By host, the CAs of the user's package managers, as PEM.
  std::map<std::string, std::string> authorities;
  /// The families that have a login. The values are read once the view's process is forked.
  std::set<std::string> login_families;
  /// Host directories, made if missing, where the sandbox leaves data for host programs to read.
  /// Only plain files and directories stay there.
  std::vector<sys::Path> records;
  sys::Path state;  ///< The project's state directory.
  workspace::Plan workspace;
  /// Granted sockets, pipes and devices. They work only as the host's own, never through the view.
  std::vector<Mount> special_files;
  /// The directory above the project is one of the sandbox's own, which has to stay writable.
  bool open_surroundings = false;
  std::optional<EditorLink> editor;
  bool engine_hint = false;  ///< `DOCKER_HOST` names the socket that tells how to get an engine.
  /// To show before the command starts. Not yet made printable.
  std::vector<std::string> notices;
  /// That of the settings, with what planning the files adds.
  config::UserSetup user_setup;
};

/// Looks at the host and changes nothing. Throws for a project or a path that cannot be granted.
FilePlan plan_files(const config::Settings& settings, const config::Locations& locations,
                    FileRequest request);

}  // namespace devbox::sandbox
