#pragma once

#include "audit/read/run_log.hpp"
#include "config/locations.hpp"

namespace devbox::runtime {

/// Where the events are that belong to no run. Each is a log of one line.
audit::LogDirectory events_beside(audit::LogDirectory logs);

/// Logs such an event, and leaves it in the collectors' queues for the next run. If that fails, it
/// says so: what the user asked for goes ahead.
void record_event(const config::Locations& locations, std::string_view kind, std::string detail);

}  // namespace devbox::runtime
