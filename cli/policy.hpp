#pragma once

#include "cli/command.hpp"

namespace devbox::cli {

/// The subcommands of `devbox policy`, one to a file.
void declare_policy_show(Command& command);
void declare_policy_check(Command& command);
void declare_policy_suggest(Command& command);
void declare_policy_replay(Command& command);

}  // namespace devbox::cli
