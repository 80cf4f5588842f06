#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox/git/config.hpp"

/// What of a sandbox's git settings the host's git may see.
namespace devbox::sandbox::git {

/// An https or ssh URL without credentials, which names no program and no path of the host.
bool is_network_url(std::string_view url);

/// `config` without the credentials that it holds, or the means to get any.
Config without_credentials(Config config);

/// What the sandbox sees of a repository's config.
Config as_shown(const Config& host);

struct Vetting {
  /// Whether an entry may name this path, which is absolute or relative to the git directory.
  std::function<bool(const std::string&)> allows_path;
  /// Whether to judge also where remotes point, which matters only at a fetch or a push.
  bool remotes = false;
  /// Whether a remote that `before` has may get another URL.
  bool changed_urls = false;
  /// Whether a remote may be this absolute path, besides those that `allows_path` allows.
  std::function<bool(const std::string&)> allows_origin = [](const std::string&) { return false; };
};

/// `now` with every change since `before` undone that could make git run a program or write
/// elsewhere. Equal to `now` if there is none.
Config undo_harm(const Config& before, const Config& now, const Vetting& vetting);

/// `inside` with the changes that lead from `start` to `host`.
Config merge(const Config& start, Config inside, const Config& host);

struct Carried {
  Config entries;                    ///< To append to the host's file.
  std::vector<std::string> dropped;  ///< The names of the other additions and changes.
  std::vector<std::string> removed;  ///< The names that the host has, and `inside` has lost.
};

/// The new network remotes and tracking settings in `inside`, which began as `start`. `host` is all
/// that the host's git reads now.
Carried carry_over(const Config& start, const Config& inside, const Config& host);

/// One of the files of a rebase, a cherry-pick or `git am`, called `name`, without the lines that
/// run a program or write elsewhere and are not in `before`.
std::string without_commands(std::string_view name, std::string_view before, std::string_view now);

}  // namespace devbox::sandbox::git
