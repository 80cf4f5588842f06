#pragma once

#include "sys/descriptor.hpp"

namespace devbox::sandbox::containers {

/// The engine's descriptor for its reports to devbox. It sends a socket that tells its process,
/// with its /proc, and waits for a byte. It sends one when it listens, and one more before it first
/// serves: only from then on is the engine within the sandbox's reach.
inline constexpr int progress_socket = 3;

struct EngineStart {
  sys::Descriptor errors;
  sys::Descriptor progress;
  sys::Descriptor sandbox_init;  ///< A pidfd.
  sys::Descriptor seccomp_filter;
  sys::Descriptor landlock_ruleset;  ///< Empty if the kernel has none.
};

/// For a child of the helper, before any command runs. Puts the engine into the sandbox, and
/// returns when it has ended.
void run_engine(EngineStart start);

}  // namespace devbox::sandbox::containers
