#pragma once

#include <set>

#include "audit/read/run_log.hpp"
#include "config/locations.hpp"

namespace devbox::runtime {

sys::Path log_directory(const config::Locations& locations);

/// Notes what `related_logs` knows this project by, once it has been renamed or removed.
void mark_log_directory(const config::Locations& locations);

enum class Related {
  repository,  ///< The repository's work trees, also those that were renamed or removed.
  or_path,     ///< Those, and whatever was at the project's path before.
};

/// The project's own directory of logs, and then those of the projects that are related to it.
std::vector<audit::LogDirectory> related_logs(const config::Locations& locations, Related related);
/// Those of all the user's projects.
std::vector<audit::LogDirectory> all_logs(const config::Locations& locations);

/// The locations of a project that a `LogDirectory` names. If that is gone, `here`.
config::Locations locations_of(const std::string& project, const config::Locations& here);

/// The hosts that runs before `time` have reached.
std::set<std::string> known_hosts(const std::vector<audit::LogDirectory>& directories,
                                  audit::Time time);
void note_known_hosts(const config::Locations& locations, const std::vector<std::string>& hosts);

/// Says what was skipped, up to a point: a wrecked log would otherwise fill the screen.
audit::Warn warn_on_stderr();

}  // namespace devbox::runtime
