#pragma once

#include <string>
#include <string_view>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Gives Claude Code the user's settings, this project's transcripts and memory, and a state file
/// of its own.
void add_claude_state(Layout& layout, const Environment& host);

/// Where Claude Code keeps its files on the host.
sys::Path claude_directory(const config::Locations& locations, const Environment& host);

/// The name of the directory where Claude Code keeps the transcripts for `directory`.
std::string claude_project_name(std::string_view directory);

}  // namespace devbox::sandbox
