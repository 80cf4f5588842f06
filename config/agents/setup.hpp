#pragma once

#include <string>
#include <vector>

#include "config/agents/tree.hpp"
#include "sys/file.hpp"

namespace devbox::config {

/// In a carried setting, the name of a secret stands between two of these, for its stand-in.
inline constexpr char stand_in_mark = '\x01';
/// Starts an item that is the end of a key, and is to become the end of its stand-in.
inline constexpr char key_end_mark = '\x02';

/// What the user's own settings of one agent come to. Their tokens are in `Settings::secrets`.
struct AgentSetup {
  /// Settings as the sandbox is to have them.
  struct File {
    sys::Path path;  ///< Relative to the home, or absolute for one that a flag names.
    Json content;
    KeySet only;     ///< Unless empty, the part of the sandbox's file that `content` is about.
    KeySet renewed;  ///< What a change inside does not outlast the run in.
  };

  /// Something in the settings that may name files of the host.
  struct Reference {
    enum class Kind {
      hook,       ///< `words` are a command.
      git_hook,   ///< The same, and it names no file just to protect it.
      server,     ///< The same, and the paths among its arguments are what it works on.
      path,       ///< Each of `words` is a file or directory that the agent reads.
      directory,  ///< Each is a directory that the agent is to work in.
    };

    Kind kind;
    std::string what;
    std::vector<std::string> words;  ///< As a shell splits them, with nothing expanded.
    sys::Path base;                  ///< What relative paths start from, inside.
    bool guards = false;             ///< It is a safety setting.
    bool exposed = false;            ///< A sandbox can write its file, so it grants nothing.
  };

  /// The path inside for `relative` to the home leads here on the host, where a variable such as
  /// CODEX_HOME may have moved it.
  sys::Path host_path(const sys::Path& relative, const Locations& locations) const;

  std::string name;
  Json profile;  ///< The `setup` of the agent's profile.
  std::vector<File> files;
  std::vector<Reference> references;
};

/// What an agent is told of the sandbox.
inline constexpr std::string_view briefing =
    "You are running in a devbox sandbox. You can change the project. The rest of the user's "
    "files and their credentials are out of reach, and secrets in files such as .env are "
    "stand-ins. A 403 from devbox is the user's network policy: do not retry or work around it. "
    "Ask the user to run `devbox allow HOST` outside for a host, or `devbox changes` to accept "
    "your edits to hooks and tool settings, or to restart you with `--ro PATH`, `--rw PATH` or "
    "`--host-port PORT`.\n";

}  // namespace devbox::config
