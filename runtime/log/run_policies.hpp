#pragma once

#include <map>
#include <memory>

#include "audit/run_info.hpp"
#include "config/load/loader.hpp"
#include "config/policy/network_policy.hpp"

namespace devbox::runtime {

/// The policy that each logged run would have today: its command and profile, under the files as
/// they are now, and without its flags.
class RunPolicies {
 public:
  struct Policy {
    explicit Policy(const config::NetworkSettings& settings)
        : rules(settings), unknown(settings.unknown) {}

    config::NetworkPolicy rules;
    config::Unknown unknown;
  };

  /// `draft` stands in for the project's file.
  explicit RunPolicies(config::Locations locations, std::optional<sys::Path> draft = {})
      : locations_(std::move(locations)), draft_(std::move(draft)) {}

  /// Throws if the files cannot be loaded.
  const Policy& of(const std::string& run);
  /// For advice: where `of` would throw, a policy without rules.
  const config::NetworkPolicy& lenient(const std::string& run);
  /// The name of the run's program.
  std::string command_of(const std::string& run) const;

 private:
  audit::RunInfo info_of(const std::string& run) const;

  config::Locations locations_;
  std::optional<sys::Path> draft_;
  std::map<audit::RunInfo, std::shared_ptr<const Policy>> by_info_;
  std::map<std::string, std::shared_ptr<const Policy>> by_run_;
};

}  // namespace devbox::runtime
