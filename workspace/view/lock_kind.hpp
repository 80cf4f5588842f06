#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

namespace devbox::workspace::view {

/// A record lock belongs to a process or to an open file description, and FUSE does not say which.
enum class LockKind : std::uint8_t { process, description, not_known_yet };

/// Of the lock that `thread` is waiting for, from its system call. In doubt it is the kind that
/// lasts longer. The view's own confinement keeps it from reading that.
LockKind lock_kind_of(pid_t thread);

using AskLockKind = std::function<LockKind(pid_t thread)>;

}  // namespace devbox::workspace::view
