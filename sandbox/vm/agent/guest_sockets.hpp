#pragma once

#include "sandbox/vm/link/messages.hpp"

/// The guest's table of sockets, from /proc, since sock_diag would be three more modules to load.
namespace devbox::sandbox::vm {

/// `processes` is the sandbox's /proc.
std::optional<std::uint32_t> socket_inode(int processes, const GuestFlow& flow);
std::vector<std::uint16_t> listening_ports(int processes);

/// The content of a file that the kernel makes up. Empty if there is none.
std::string kernel_file(int directory, const std::string& name);

}  // namespace devbox::sandbox::vm
