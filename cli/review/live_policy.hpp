#pragma once

#include "cli/run/plan.hpp"
#include "config/saved_rules.hpp"

namespace devbox::cli {

/// The network settings of a live run, as its files change and rules are added for it alone. The
/// mode never rises above the one that it started with. For one thread.
class LivePolicy {
 public:
  explicit LivePolicy(const RunPlan& plan) : plan_(plan), settings_(plan.settings.network) {}

  /// Reads the files again. If that throws, nothing has changed.
  void reload();
  /// Adds a rule that lasts until the run ends.
  void add(config::List list, const std::string& rule);

  const config::NetworkSettings& settings() const { return settings_; }

 private:
  const RunPlan& plan_;
  config::NetworkSettings settings_;
  std::vector<std::pair<config::List, std::string>> added_;
};

}  // namespace devbox::cli
