#pragma once

#include "config/load/loader.hpp"
#include "config/schema/key.hpp"

namespace devbox::config {

/// Decides what depends on all layers together: the mode under the organisation's ceiling, the
/// mode's defaults, and the host's proxy variables. Throws for settings that cannot work.
Settings settle(Draft draft, const Locations& locations, const Overrides& flags);

}  // namespace devbox::config
