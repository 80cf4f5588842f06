#pragma once

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Passes those of `request.given` that are plainly no secret, and reports the others. Call it once
/// the rest of the environment is planned.
void add_given_variables(Layout& layout, const config::Settings& settings,
                         const FileRequest& request);

}  // namespace devbox::sandbox
