#pragma once

#include "netfw/ports.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/plan/plan.hpp"
#include "sandbox/backend.hpp"

namespace devbox::runtime {

/// Answers what `ps`, `exec` and `forward` ask. The arguments must outlive `control`'s serving, and
/// `network_loop` must outlive `control`.
void serve_run_calls(ControlServer& control, sys::EventLoop& network_loop, const RunPlan& plan,
                     const sandbox::FilePlan& files, sandbox::Sandbox& sandbox, netfw::Ports& ports,
                     std::function<void()> catch_up);

}  // namespace devbox::runtime
