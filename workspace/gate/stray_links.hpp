#pragma once

#include "workspace/plan.hpp"
#include "workspace/rules/rules.hpp"

/// A file is masked by where it really lies. A link in the place of a directory could have the user
/// save a secret at the usual path, and the sandbox read it where nothing is masked.
namespace devbox::workspace {

/// Whether a link at `path` with this text could lead into a dependency, or to a place outside the
/// grants where a file can be saved.
bool strays(const Plan& plan, const Rules& rules, const sys::Path& path, std::string_view text);

}  // namespace devbox::workspace
