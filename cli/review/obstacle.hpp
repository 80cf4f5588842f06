#pragma once

#include <optional>
#include <string>

#include "config/policy/network_policy.hpp"

namespace devbox::cli {

/// Why an allow rule does not do what it says.
struct Obstacle {
  config::Reason reason;
  std::string cause;
  std::string remedy;
};

/// Judges a request that the rule `text` stands for. Nothing for a preset.
std::optional<Obstacle> obstacle_to(const std::string& text, const config::NetworkPolicy& policy);

}  // namespace devbox::cli
