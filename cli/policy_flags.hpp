#pragma once

#include "cli/command.hpp"
#include "config/load/loader.hpp"

namespace devbox::cli {

/// Declares the flags that change the policy, for every command that takes them.
void declare_policy_flags(Command& command, config::Overrides& overrides);

}  // namespace devbox::cli
