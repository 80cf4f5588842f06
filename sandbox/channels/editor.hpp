#pragma once

#include "sandbox/files/plan.hpp"

namespace devbox::sandbox {

/// Relays one WebSocket connection of Claude Code to the editor of `files`, through `EditorCalls`.
/// `root` is the sandbox's root directory.
void filter_editor(int agent, int editor, const FilePlan& files, int root);

}  // namespace devbox::sandbox
