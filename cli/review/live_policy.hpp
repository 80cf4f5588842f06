#pragma once

#include "cli/run/plan.hpp"
#include "config/saved_rules.hpp"

namespace devbox::cli {

/// The network settings of a live run, as its files change and rules are added for it alone. The
/// mode never rises above the one that it started with. For one thread.
class LivePolicy {
 public:
  explicit LivePolicy(const RunPlan& plan);

  /// Reads the files again. Unless the user has just `reviewed` it, the project's file must be
  /// trusted or as it was: a sandbox may have taken a deny out. If this throws, nothing has
  /// changed.
  void reload(bool reviewed);
  /// Adds a rule that lasts until the run ends.
  void add(config::List list, const std::string& rule);

  const config::NetworkSettings& settings() const {
    return changed_ ? *changed_ : plan_.settings.network;
  }
  /// The SHA-256 of the project's file as it was last read.
  const std::string& digest() const { return digest_; }

 private:
  config::NetworkSettings& change();

  const RunPlan& plan_;
  std::optional<config::NetworkSettings> changed_;
  std::string digest_;
  std::vector<std::pair<config::List, std::string>> added_;
};

}  // namespace devbox::cli
