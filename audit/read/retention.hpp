#pragma once

#include "audit/time.hpp"
#include "config/policy/log_settings.hpp"
#include "sys/file.hpp"

namespace devbox::audit {

/// Whether this run should enforce retention, which takes time for each log. At most one run does
/// in a minute.
bool claim_retention(const sys::Path& directory, Time present);

/// Removes whole logs, least recently written first, that are past the age or do not fit the size.
/// It spares those of live runs. The latest other one goes only by age, however large it is.
void enforce_retention(const sys::Path& directory, const config::LogSettings& settings,
                       Time present);

}  // namespace devbox::audit
