#pragma once

namespace devbox::sandbox::vm {

/// The life of the guest's process 1. It builds the tree, starts the same init as any sandbox has,
/// and connects that to the relay. A throw ends the VM.
[[noreturn]] void run_guest();

}  // namespace devbox::sandbox::vm
