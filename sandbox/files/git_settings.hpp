#pragma once

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Gives the private home the user's git identity, preferences, hooks and signing, without
/// credentials. Call it after the grants.
void add_git_settings(Layout& layout, const config::Settings& settings, const Environment& host);

}  // namespace devbox::sandbox
