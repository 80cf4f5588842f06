#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "runtime/proxy/broker_server.hpp"
#include "runtime/proxy/child.hpp"
#include "sys/forked_child.hpp"

namespace devbox::runtime {

/// The confined process that parses the sandbox's traffic and writes the log, as devbox drives it.
/// It dies with devbox.
class ProxyProcess {
 public:
  /// Forks, so it comes before any thread. `on_loss` is called, on any thread, if the proxy ends
  /// between `start` and `stop`.
  ProxyProcess(const ProxyContext& context, std::function<void()> on_loss);
  ~ProxyProcess();

  /// Has it serve the sandbox's sockets, and starts threads. Without egress there is no `listener`.
  void start(sys::Descriptor dns_socket, sys::Descriptor listener, BrokerServices services);
  /// Returns once the connections have ended and the log is closed. No service is used after that.
  void stop();
  /// After `stop`: how the proxy was lost, if it was.
  const std::string& loss() const { return loss_; }
  /// Follows devbox into a stop and out of it.
  void suspend(bool suspended) const;

  // Any thread may call the rest.

  /// Adds values to the leak guard. The proxy serves nobody before the first call.
  void watch(std::vector<MaskedValue> masked);
  /// Returns once the rules are in force and the connections that they deny are cut.
  void set_policy(const config::NetworkSettings& settings);
  /// Logs a flow that the ruleset refused or passed by itself.
  void record_flow(const proxy::Flow& flow, bool passed,
                   const std::optional<audit::Process>& owner);
  /// Logs packets that the ruleset refused and only counted.
  void record_refusals(bool tcp, std::uint64_t count);
  /// Drops them if the proxy is lost, which ends the run.
  void record_files(std::vector<audit::FileAccess> accesses);
  /// Returns once a TCP `attempt` is on record; nothing if it cannot be. A denial needs no end.
  std::optional<audit::Writer::Id> begin_record(const audit::Attempt& attempt);
  /// Takes the bytes and the duration of `outcome`.
  void update_record(audit::Writer::Id id, std::uint64_t bytes_up, std::uint64_t bytes_down);
  void end_record(audit::Writer::Id id, const audit::Outcome& outcome);

 private:
  /// Runs `serve` on a thread. Unless the proxy is being stopped, its return is the proxy's loss.
  void serve_on_thread(std::function<void()> serve);

  std::function<void()> on_loss_;
  sys::ForkedChild process_;
  std::shared_ptr<sys::ipc::Channel> orders_;
  std::unique_ptr<sys::ipc::Channel> requests_;
  std::unique_ptr<sys::ipc::Channel> owners_;
  std::list<std::jthread> threads_;
  std::atomic<bool> serving_ = false;
  std::string loss_;
};

}  // namespace devbox::runtime
