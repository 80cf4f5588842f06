#pragma once

#include <optional>

#include "config/agents/grants.hpp"
#include "config/agents/setup.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// A file of the host, and where a program inside looks for it.
struct NamedPath {
  /// For a path inside. It differs on the host where a variable has moved the agent's directory.
  static NamedPath at(const sys::Path& inside, const config::AgentSetup& agent,
                      const config::Locations& locations);

  sys::Path host;
  sys::Path inside;
};

/// The remedy that shows `path`.
std::string grant_line(const Layout& layout, const sys::Path& path);

/// Whether `inside` is or holds settings of which the agent has a copy.
bool is_agents_own(const config::AgentSetup& agent, const sys::Path& inside,
                   const config::Locations& locations);

/// Whether `path` works inside as things stand.
bool is_reachable(const Layout& layout, const NamedPath& path);

/// Shows a file or directory that the user's own settings name, read-only. Refuses credentials, and
/// a way through what a sandbox can write. With `grants` false it shows nothing new.
std::optional<config::Obstacle> show_named(Layout& layout, const NamedPath& path, bool grants);

/// Shows what `reference` names: programs with the files that they load, settings, directories.
/// Records the outcome in the plan.
void follow_reference(Layout& layout, const config::AgentSetup& agent,
                      const config::AgentSetup::Reference& reference, const Environment& host);

}  // namespace devbox::sandbox
