#pragma once

#include <vector>

#include "audit/file_access.hpp"
#include "workspace/gate/file_event.hpp"

namespace devbox::runtime {

/// The view's events in the terms of the log.
std::vector<audit::FileAccess> file_records(std::vector<workspace::FileEvent> events,
                                            const sys::Path& project);

/// `path`, which is absolute, as a file record names it.
std::string recorded_path(const sys::Path& path, const sys::Path& project);

}  // namespace devbox::runtime
