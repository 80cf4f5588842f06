#pragma once

#include "sandbox/backend.hpp"
#include "sandbox/vm/boot_files.hpp"
#include "sandbox/vm/tree.hpp"

namespace devbox::sandbox::vm {

/// Where the file servers' sandbox has the relay.
inline constexpr const char* relay_path = "/run/devbox/relay";

/// All that makes up one VM on this host: two sandboxes, and what runs in each.
struct Machine {
  /// Looks at the host and changes nothing. Throws for what is missing there, and for a part of
  /// `plan` that a VM cannot keep. `cache` is for the boot files.
  Machine(const SandboxPlan& plan, const config::VmSettings& settings, const sys::Path& cache);

  Kernel kernel;
  BootFiles boot_files;
  Tree tree;
  /// QEMU sees none of the user's files.
  std::vector<Mount> qemu_mounts;
  std::vector<std::string> qemu;
  std::vector<Mount> server_mounts;
  std::vector<std::string> cached_server;
  std::vector<std::string> live_server;
  /// For both sandboxes together, with the guest's memory. Each is set if the plan's is.
  config::ResourceLimits host_limits;
};

sys::Path find_qemu(std::span<const sys::Path> writable);

}  // namespace devbox::sandbox::vm
