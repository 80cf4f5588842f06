#pragma once

#include "sandbox/vm/link/messages.hpp"

/// The steps from the guest's bare kernel to a sandbox, in this order. Failures throw.
namespace devbox::sandbox::vm {

/// Loads the drivers, and opens the serial port to the relay.
sys::Descriptor start_devices();

void start_network();

/// Those that the kernel was told to leave off.
void start_processors();

/// Makes the plan's tree the root.
void enter_tree(const Boot& boot);

struct GuestInit {
  sys::Descriptor socket;
  sys::Descriptor processes;  ///< Its /proc.
  sys::Descriptor cgroup;     ///< Empty without a limit.
};

/// Starts the init as the user, confined, and as process 1 of a pid namespace.
GuestInit start_init(const Boot& boot);

/// Puts a socket of the guest's own over `path`, and listens there.
sys::Descriptor listen_over(const sys::Path& path, const Boot& boot);

}  // namespace devbox::sandbox::vm
