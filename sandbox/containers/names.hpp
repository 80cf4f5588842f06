#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace devbox::sandbox::containers {

/// The container that conmon watches, from conmon's command line. Empty for any other program.
std::string_view container_of_monitor(std::span<const std::string_view> words);

/// What the log calls a process of the engine. `file_of` reads a file of a process in /proc.
std::string describe_engine_process(int pid,
                                    const std::function<std::string(int, const char*)>& file_of);

}  // namespace devbox::sandbox::containers
