#pragma once

#include <chrono>
#include <vector>

#include "sandbox/files/plan.hpp"
#include "sandbox/fork/changes.hpp"

namespace devbox::sandbox::fork {

/// Objects to each change that the guards would not let a run make on the host, and marks the
/// files whose content on the host is secret. `plan` is that of a run with a writable project, and
/// is looked at only for a project's layers. Content counts as the repository's own if git had it
/// before `created`. Comes after `override_own_modes`.
void screen(std::vector<Comparison>& comparisons, FilePlan plan, std::chrono::nanoseconds created);

}  // namespace devbox::sandbox::fork
