#pragma once

#include "sandbox/vm/machine.hpp"

namespace devbox::sandbox::vm {

/// The two sandboxes of a `Machine`, just started.
struct Parts {
  std::unique_ptr<Sandbox> qemu;
  std::unique_ptr<Sandbox> servers;
};

/// devbox's side of a live VM. It talks to the relay alone, which it trusts no more than a command.
/// The relay writes its lines for the user to `reports`, which must outlive the result.
std::unique_ptr<Sandbox> start_sandbox(const SandboxPlan& plan, Machine machine, Parts parts,
                                       Helper& helper, const sys::Pipe& reports);

/// The lines that are in that pipe now. Its read end does not block.
std::vector<std::string> take_reports(const sys::Pipe& reports);

}  // namespace devbox::sandbox::vm
