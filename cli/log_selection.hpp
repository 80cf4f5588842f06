#pragma once

#include "audit/filter.hpp"
#include "cli/command.hpp"
#include "config/locations.hpp"
#include "runtime/log/directory.hpp"

namespace devbox::cli {

/// Declares the flags that select records, for every command that reads the logs.
void declare_filter_flags(Command& command, audit::FilterFlags& flags);

/// Visits the project's records that `flags` select, oldest first.
void read_selected(const config::Locations& locations, const audit::FilterFlags& flags,
                   const audit::Visit& visit);

}  // namespace devbox::cli
