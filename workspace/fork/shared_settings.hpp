#pragma once

#include <map>
#include <string>

#include "workspace/fork/store.hpp"

/// The user's settings that a run sees read-only in its home, such as an agent's instructions. A
/// fork gets copies of them below its overlay, so it can change them for itself.
namespace devbox::workspace::fork {

/// The user's own file or directory, by its path in the home.
using SharedSettings = std::map<std::string, sys::Path>;

/// Replaces the copies in the layer of a home. Returns those that it made: what is small, and all
/// Markdown. An agent must not be able to rewrite the hook that vetoes its commands.
SharedSettings copy_shared_settings(const Layer& home, SharedSettings wanted);

/// Those of the last run. None for a layer that is no home.
SharedSettings shared_settings(const Layer& layer);

/// The user's own path for one in the copies.
sys::Path origin_of(const SharedSettings& settings, const std::string& path);

}  // namespace devbox::workspace::fork
