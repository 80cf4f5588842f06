#pragma once

#include <string>
#include <string_view>

#include "config/agents/setup.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Gives Claude Code this project's transcripts and memory.
void add_claude_records(Layout& layout, const config::AgentSetup& claude);

/// The name of the directory where Claude Code keeps the transcripts for `directory`.
std::string claude_project_name(std::string_view directory);

}  // namespace devbox::sandbox
