#pragma once

#include <map>

#include "workspace/undo/steps.hpp"

namespace devbox::workspace::undo {

/// Takes those of `steps` that have no obstacle, and records that as the run `id`, which can be
/// undone in turn. A file is replaced in one step, and only if it is still as it was found. If the
/// process is killed, `find_steps` gives what is left. Returns the cause of each failure, by path.
std::map<std::string, std::string> restore(const RunRecord& record, const std::vector<Step>& steps,
                                           RestoredTimes& times, const std::string& id);

}  // namespace devbox::workspace::undo
