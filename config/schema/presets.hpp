#pragma once

#include "config/schema/key.hpp"

namespace devbox::config {

/// The built-in presets, the organisation's and the user's.
std::vector<std::string> preset_names(const Locations& locations);

/// Adds the rules of the preset that `value` names, as `@name` or `@name:ARGUMENT`.
void allow_preset(Draft& draft, const Value& value);

/// Denies, for every method, the hosts and paths that the preset would allow. With branches, it
/// denies only pushes to those.
void deny_preset(Draft& draft, const Value& value);

}  // namespace devbox::config
