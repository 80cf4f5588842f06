#pragma once

#include "netfw/ports.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/plan/plan.hpp"
#include "sandbox/sandbox.hpp"

/// Both ends of what `ps`, `exec` and `forward` ask of a live run.
namespace devbox::runtime {

/// The arguments must outlive `control`'s serving.
void serve_run_calls(ControlServer& control, const RunPlan& plan, const sandbox::FilePlan& files,
                     const sandbox::Sandbox& sandbox, netfw::Ports& ports);

struct RunStatus {
  std::string pid;
  std::string mode;
  std::string project;
  std::string command;
  std::vector<std::pair<std::string, std::string>> ports;  ///< The sandbox's, and the host's.
};

/// Nothing if the run has ended. Throws if it does not answer.
std::optional<RunStatus> status_of(const LiveRun& run);

/// A way into a live sandbox, for one `run_session`.
struct ExecTarget {
  sys::Descriptor session;
  sys::Path project;
  sys::Path directory;
  sandbox::Environment environment;
};

ExecTarget enter(const LiveRun& run);

/// Publishes `port`, or withdraws it if `host_port` is 0.
void forward_port(const LiveRun& run, std::uint16_t port, std::uint16_t host_port);

/// The user's one live run whose id starts or ends with `id`; with no `id`, this project's one.
LiveRun choose_live_run(const config::Locations& locations, const std::string& id);

}  // namespace devbox::runtime
