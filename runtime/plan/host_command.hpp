#pragma once

#include <span>
#include <string>
#include <vector>

#include "sys/process.hpp"

namespace devbox::runtime {

/// How to start a command of the user's config on the host. Throws if its program, or a file that
/// an argument names, such as an interpreter's script, is reached through `writable`. `key` is
/// what the user has to correct then.
sys::Spawn host_command(const std::vector<std::string>& command,
                        std::span<const sys::Path> writable, std::string_view key);

}  // namespace devbox::runtime
