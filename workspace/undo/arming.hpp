#pragma once

#include "workspace/gate/services.hpp"
#include "workspace/rules/rules.hpp"
#include "workspace/undo/steps.hpp"

/// A file that is guarded because a link, a setting or a repository leads to it is ordinary while
/// that is gone, and any run can write it. Undo must not bring the two together.
namespace devbox::workspace::undo {

/// Remembers the content of such files, which the host would run as it is. Call it once `rules` has
/// the marks of a survey, and before the sandbox changes anything.
void note_armed(const Plan& plan, const Rules& rules);

/// The files that the host would run after `steps`, with content that is neither remembered nor
/// harmless. `plan` gains the grants of earlier runs.
std::vector<sys::Path> find_armed(Plan& plan, const Services& services, const RunRecord& record,
                                  const std::vector<Step>& steps);

}  // namespace devbox::workspace::undo
