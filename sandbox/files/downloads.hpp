#pragma once

#include "config/policy/profile_settings.hpp"
#include "sandbox/files/layout.hpp"

/// The tools of one project share what they download, and nothing else of their homes: an install
/// script must not leave settings for a later run that holds a credential. Agents share nothing.
namespace devbox::sandbox {

/// Mounts the shared caches that exist, and those that the profile fills, in the private home. Call
/// it after all else that goes there.
void add_downloads(Layout& layout, const config::ProfileSettings& profile);

/// Creates the plan's shared caches, and moves in what the private home has in their place.
void prepare_downloads(const FilePlan& plan);

}  // namespace devbox::sandbox
