#pragma once

#include "proxy/admission/setup.hpp"

namespace devbox::proxy {

/// Serves the sandbox's connections and lookups on a thread of its own, with all signals blocked.
/// Any thread may call it, and no call waits. Callbacks run on the proxy's thread. If the proxy
/// cannot go on, it ends the process.
class Proxy {
 public:
  explicit Proxy(Setup setup);
  ~Proxy();

  /// Runs `update` on the proxy's thread, which owns the vault, and goes on with the vault that it
  /// returns. Until the first call the sandbox's connections and lookups wait, so that none can
  /// carry a secret out that is not yet known.
  void arm(std::function<credentials::Vault*()> update);

  /// Ends open connections and completes their records. The destructor does so too, and waits.
  void close(std::function<void()> closed);

  /// Calls `applied` once `policy` is in force and the connections that it denies are cut.
  void set_policy(std::shared_ptr<const config::NetworkPolicy> policy,
                  std::function<void()> applied);

  /// Logs a flow that the ruleset refused or passed by itself, under the name that its
  /// destination stands for.
  void record_flow(const Flow& flow, bool allowed, std::optional<audit::Process> owner);

  /// Runs `task` on the proxy's thread, which owns the log, and flushes the log afterwards.
  void with_log(std::function<void(audit::Writer&)> task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::proxy
