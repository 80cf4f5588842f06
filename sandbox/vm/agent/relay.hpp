#pragma once

#include <string>

namespace devbox::sandbox::vm {

/// Stands in for the guest's init on the host, and keeps the file servers. Standard input is its
/// channel to devbox. Returns when the first session has ended, and throws if the VM has.
void run_relay();

/// Writes a line for the user.
void report(const std::string& line);

}  // namespace devbox::sandbox::vm
