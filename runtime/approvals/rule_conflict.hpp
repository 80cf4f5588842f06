#pragma once

#include <optional>
#include <string>

#include "config/policy/network_policy.hpp"

namespace devbox::runtime {

/// Why an allow rule does not do what it says.
struct RuleConflict {
  config::Reason reason;
  std::string cause;
  std::string remedy;
};

/// Judges a request that the rule `text` stands for. Nothing for a preset.
std::optional<RuleConflict> find_conflict(const std::string& text,
                                          const config::NetworkPolicy& policy);

}  // namespace devbox::runtime
