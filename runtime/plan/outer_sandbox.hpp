#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/policy/settings.hpp"

namespace devbox::runtime {

/// The sandbox around this process, as its launch described it.
struct OuterSandbox {
  /// On a host only root can write here, so no variable or project makes devbox believe that it is
  /// inside.
  static constexpr const char* path = "/run/devbox/sandbox.json";

  /// The content of that file for a launch with these settings.
  static std::string describe(const config::Settings& settings);
  /// Nothing on the host.
  static std::optional<OuterSandbox> find();

  config::Mode mode = config::Mode::deny;
  std::vector<std::string> profiles;
  std::vector<std::string> presets;
};

/// Ignores case.
std::optional<config::Mode> mode_named(std::string_view text);

}  // namespace devbox::runtime
