#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/git/config.hpp"

/// What of a sandbox's git settings the host's git may see.
namespace devbox::workspace::git {

/// What the sandbox sees of a repository's config: no credential or means to get one, and nothing
/// that only works on the host. `text` itself if it has none of those.
std::string shown_config(std::string_view text);

struct Vetting {
  /// Whether an entry may name this path, which is absolute or relative to the git directory.
  std::function<bool(const std::string&)> allows_path;
  /// Whether a remote may be this absolute path, besides those.
  std::function<bool(const std::string&)> allows_origin;
  /// The settings before the run, and the user's own. Their remotes and upstreams are to stay.
  Config established;
};

struct Vetted {
  std::string text;  ///< For the host.
  bool whole;        ///< It has all of the changes.
  Config added;
};

/// The host's text with those changes from what is shown of it to `wanted` that cannot make git run
/// a program, write elsewhere or push elsewhere. Nothing if either is no config.
std::optional<Vetted> vet_config(std::string_view host, std::string_view wanted,
                                 const Vetting& vetting);

/// `host` with the changes from `base` to `wanted`, key by key. Where the host has changed a key
/// too, it keeps its own value unless `override`. Nothing if one of them is no config.
std::optional<std::string> merge_config(std::string_view host, std::string_view base,
                                        std::string_view wanted, bool override);

/// One of the files of a rebase, a cherry-pick or `git am`, called `name`, without the lines that
/// run a program or write elsewhere and are not in `before`.
std::string without_commands(std::string_view name, std::string_view before, std::string_view now);

}  // namespace devbox::workspace::git
