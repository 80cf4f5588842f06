#pragma once

#include <cstdint>

namespace devbox::workspace {

/// Why the host would act on a file. Each has its own test of what is harmless.
enum class Guard : std::uint8_t {
  none,
  program,         ///< Any content is a risk: hooks, tasks, direnv's and agents' settings.
  policy,          ///< `.devbox.json`.
  git_config,      ///< Some settings are a risk.
  git_lock,        ///< The draft of a git config.
  git_pointer,     ///< Names a git directory.
  git_todo,        ///< Steps of a rebase, a cherry-pick or `git am`.
  git_exclude,     ///< Harmless, but shown with lines that keep masked files out of git.
  git_attributes,  ///< The same.
  pid_file,        ///< Keeps a second server from its data.
};

/// How a file that holds a secret is masked.
enum class Secret : std::uint8_t { none, opaque, dotenv, strings, settings, agent_settings };

/// What the rules know of one path, whatever is there.
struct Place {
  /// The class of a file here. One that is neither guarded nor secret is ordinary.
  bool is_ordinary() const { return guard == Guard::none && secret == Secret::none; }
  /// Whether a link or a special file here could lead the host astray.
  bool guards_links() const {
    return guard != Guard::none || patterns != 0 || on_way || in_git || records;
  }

  bool operator==(const Place&) const = default;

  Guard guard = Guard::none;
  Secret secret = Secret::none;
  /// The path of a guarded file leads through here.
  bool on_way = false;
  bool git_directory = false;
  /// The patterns of several names that have matched as far as here, a bit for each.
  std::uint64_t patterns = 0;

  // These hold for all below, too.
  bool writable = false;
  bool programs = false;    ///< Every file is one.
  bool hidden = false;      ///< By `fs.hide`, or as a store of credentials.
  bool unlisted = false;    ///< A directory above it is hidden, and with it the name.
  bool store = false;       ///< Nothing reveals it.
  bool revealed = false;    ///< By `fs.reveal`.
  bool dependency = false;  ///< A package manager fills it.
  bool in_git = false;      ///< Below a git directory.
  bool refs = false;        ///< The names are those of branches, and guard nothing.
  bool records = false;
};

}  // namespace devbox::workspace
