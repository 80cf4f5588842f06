#pragma once

#include "workspace/fork/changes.hpp"

namespace devbox::workspace::fork {

/// Whether programs keep this path for themselves: a hidden one in the home, or a transcript. An
/// agent's memory does not count, since it instructs the agent on the host too.
bool is_agent_state(const Layer& layer, const std::string& path);

/// Ends each conflict in that state and in the memory. JSON objects merge by key, and logs and
/// notes get the lines of both sides. Of any other file, the host keeps its own.
void merge_agent_state(Comparison& comparison);

}  // namespace devbox::workspace::fork
