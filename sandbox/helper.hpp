#pragma once

#include <memory>
#include <string>
#include <vector>

#include "netfw/plan.hpp"
#include "sandbox/containers/start.hpp"
#include "sandbox/containers/subordinate_ids.hpp"
#include "sys/forked_child.hpp"

namespace devbox::sys::ipc {
class Channel;
}

namespace devbox::sandbox {

/// The process that holds the outer namespaces, as devbox drives it. It is process 1 of a pid
/// namespace around pasta and bwrap, and dies with devbox, so nothing can outlive a run.
/// Any thread may call it. Failures are `StepError`s.
class Helper {
 public:
  /// Forks, so it comes before any thread. The helper then sets up the network by itself, and a
  /// failure in that is thrown by the next call. `pasta` is empty if the plan has no use for it.
  /// With `ids`, its user namespace has those too.
  Helper(const netfw::NetworkPlan& plan, const sys::Path& pasta,
         const std::optional<containers::SubordinateIds>& ids = {});
  ~Helper();

  /// Starts bwrap in the network namespace, with `descriptors` as its descriptors from 2 on.
  /// The result becomes readable when bwrap ends.
  sys::Descriptor start_bwrap(const sys::Path& program, std::vector<std::string> arguments,
                              std::vector<sys::Descriptor> descriptors);
  void start_engine(containers::EngineStart start);
  /// Returns once the ruleset is in force and pasta, if there is one, is attached.
  void await_network();
  /// The mount namespace from which bwrap takes its sources.
  sys::Descriptor mount_namespace();
  /// Replaces the ruleset.
  void apply(const netfw::NetworkPlan& plan);
  /// socket(2) in the network namespace.
  sys::Descriptor socket(int domain, int type, int protocol);
  /// Makes the device that a VM is wired to.
  sys::Descriptor open_guest_device();
  /// Ends the helper and all that is left in its namespaces. Only the destructor waits for that.
  void kill() const;

 private:
  std::unique_ptr<sys::ipc::Channel> channel_;
  sys::ForkedChild process_;
};

}  // namespace devbox::sandbox
