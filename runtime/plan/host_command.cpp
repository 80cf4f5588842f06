#include "runtime/plan/host_command.hpp"

#include <fmt/core.h>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::runtime {

sys::Spawn host_command(const std::vector<std::string>& command,
                        std::span<const sys::Path> writable, std::string_view key) {
  const auto program = sys::find_host_program(command.front(), writable);
  if (!program) {
    throw sys::Error(command.front() + " is not installed outside the places a sandbox can write",
                     fmt::format("install it, or correct {} in your config", key));
  }
  for (std::string_view argument : std::span(command).subspan(1)) {
    if (argument.starts_with('-')) argument.remove_prefix(argument.find('=') + 1);
    if (!argument.starts_with('/')) continue;
    const auto route = sys::ResolvedPath::of(argument);
    if (sys::is_within_any(route.end, writable) || route.has_link_in(writable)) {
      throw sys::Error(
          fmt::format("{} would run on the host with {}, which a sandbox can change",
                      command.front(), argument),
          fmt::format("move that out of the project and the writable paths, and correct {}", key));
    }
  }
  return {*program, command, sys::host_environment(writable)};
}

}  // namespace devbox::runtime
