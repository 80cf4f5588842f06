#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/load/loader.hpp"

namespace devbox::cli {

/// The sandbox around this process, as its launch described it.
struct Enclosure {
  /// On a host only root can write here, so no variable or project makes devbox believe that it is
  /// inside.
  static constexpr const char* path = "/run/devbox/sandbox.json";

  /// The content of that file for a launch with these settings.
  static std::string describe(const config::Settings& settings);
  /// Nothing on the host.
  static std::optional<Enclosure> find();

  config::Mode mode = config::Mode::deny;
  std::vector<std::string> profiles;
  std::vector<std::string> presets;
};

/// `devbox run` inside a sandbox: becomes the command, with nothing more granted. Throws for flags
/// that ask for a confinement which the sandbox lacks. Returns only on failure or a dry run.
int run_enclosed(const Enclosure& enclosure, const config::Request& request, bool quiet,
                 bool dry_run);

/// Throws the refusal of such a flag.
[[noreturn]] void refuse_enclosed(std::string_view flag);

/// Replaces this process with `command`, found on `PATH`. Returns 126 or 127 as a shell would.
int become(const std::vector<std::string>& command);

}  // namespace devbox::cli
