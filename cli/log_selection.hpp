#pragma once

#include "audit/filter.hpp"
#include "cli/command.hpp"
#include "config/locations.hpp"

namespace devbox::cli {

sys::Path log_directory(const config::Locations& locations);

/// Declares the flags that select records, for every command that reads the logs.
void declare_filter_flags(Command& command, audit::FilterFlags& flags);

/// Says what was skipped, up to a point: a wrecked log would otherwise fill the screen.
audit::Warn warn_on_stderr();

/// Visits the project's records that `flags` select, oldest first.
void read_selected(const config::Locations& locations, const audit::FilterFlags& flags,
                   const audit::Visit& visit);

}  // namespace devbox::cli
