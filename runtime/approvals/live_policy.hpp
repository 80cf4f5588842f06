#pragma once

#include "config/trust/saved_rules.hpp"
#include "runtime/plan/plan.hpp"

namespace devbox::runtime {

/// The network policy of a live run, as its files change and rules are added for it alone. The
/// mode never rises above the one that it started with. For one thread.
class LivePolicy {
 public:
  explicit LivePolicy(const RunPlan& plan);

  /// Reads the files again. Unless the user has just `reviewed` it, the project's file must be
  /// trusted or as it was: a sandbox may have taken a deny out. If this throws, nothing has
  /// changed.
  void reload(bool reviewed);
  /// Adds rules that last until the run ends.
  void add(config::List list, std::span<const std::string> rules);
  /// Takes such rules back, and reloads.
  void remove(config::List list, std::span<const std::string> rules);

  const std::shared_ptr<const config::NetworkPolicy>& current() const { return current_; }
  /// The SHA-256 of the project's file as it was last read.
  const std::string& digest() const { return digest_; }

 private:
  /// Takes out the rules that devbox would not have added beside those of `added_`.
  void narrow(config::NetworkSettings& settings) const;

  const RunPlan& plan_;
  std::shared_ptr<const config::NetworkPolicy> current_ = plan_.policy;
  std::string digest_;
  std::vector<std::pair<config::List, std::string>> added_;
};

}  // namespace devbox::runtime
