#pragma once

#include <map>
#include <memory>

#include "audit/read/run_log.hpp"
#include "config/load/loader.hpp"
#include "config/policy/network_policy.hpp"

namespace devbox::runtime {

/// The policy that each logged run would have today: its command and profile, under the files as
/// they are now, and without its flags.
class RunPolicies {
 public:
  struct Policy {
    explicit Policy(const config::Settings& settings)
        : rules(settings.network),
          unknown(settings.network.unknown),
          packages(settings.packages),
          sent_limits(settings.sent_limits) {}

    config::NetworkPolicy rules;
    config::Unknown unknown;
    config::PackagePolicy packages;
    std::vector<config::SentLimit> sent_limits;
  };

  /// For the runs in `directories`. `draft` stands in for their project's file.
  RunPolicies(config::Locations locations, std::vector<audit::LogDirectory> directories,
              std::optional<sys::Path> draft = {})
      : locations_(std::move(locations)),
        directories_(std::move(directories)),
        draft_(std::move(draft)) {}

  /// Throws if the files cannot be loaded.
  const Policy& of(const std::string& run);
  /// For advice: where `of` would throw, a policy without rules.
  const config::NetworkPolicy& lenient(const std::string& run);

 private:
  audit::Event start_of(const std::string& run) const;

  config::Locations locations_;
  std::vector<audit::LogDirectory> directories_;
  std::optional<sys::Path> draft_;
  /// By project, command, profile and the profile's rules.
  std::map<std::vector<std::string>, std::shared_ptr<const Policy>> by_info_;
  std::map<std::string, std::shared_ptr<const Policy>> by_run_;
};

}  // namespace devbox::runtime
