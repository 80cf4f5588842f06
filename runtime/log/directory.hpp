#pragma once

#include "audit/filter.hpp"
#include "config/locations.hpp"

namespace devbox::runtime {

sys::Path log_directory(const config::Locations& locations);

/// Says what was skipped, up to a point: a wrecked log would otherwise fill the screen.
audit::Warn warn_on_stderr();

}  // namespace devbox::runtime
