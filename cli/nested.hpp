#pragma once

#include <string>
#include <vector>

#include "config/load/loader.hpp"
#include "runtime/plan/outer_sandbox.hpp"

namespace devbox::cli {

/// `devbox run` inside a sandbox: becomes the command, with nothing more granted. Throws for flags
/// that ask for a confinement which the sandbox lacks. Returns only on failure or a dry run.
int run_nested(const runtime::OuterSandbox& outer, const config::Request& request, bool quiet,
               bool dry_run);

/// Throws the refusal of such a flag.
[[noreturn]] void refuse_nested(std::string_view flag);

/// Replaces this process with `command`, found on `PATH`. Returns 126 or 127 as a shell would.
int exec_command(const std::vector<std::string>& command);

}  // namespace devbox::cli
