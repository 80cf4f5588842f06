#pragma once

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

namespace devbox::sys {

/// Enters a mount namespace and the user namespace that owns it, by system calls alone. For a
/// process of one thread. False, with errno set, on failure.
inline bool enter_mount_namespace(int descriptor) {
  return ::setns(::ioctl(descriptor, NS_GET_USERNS), CLONE_NEWUSER) == 0 &&
         ::setns(descriptor, CLONE_NEWNS) == 0;
}

}  // namespace devbox::sys
