#pragma once

#include <sys/types.h>

#include "sys/file.hpp"

/// The view's mounts, in the namespace from which the back end takes its sources. Each function has
/// a short-lived child do the work, and throws if that fails.
namespace devbox::workspace::view {

struct Mounted {
  sys::Descriptor device;
  sys::Descriptor root;
};

/// Mounts a view on the empty directory `place`. Whoever looks into it waits for its server.
/// `other_users` opens it to every user of the namespace.
Mounted mount_view(int mount_namespace, const sys::Path& place, bool other_users);

/// Where the view at `place` has `path`, which lies in `roots`.
sys::Path path_in_view(const sys::Path& place, const std::vector<sys::Path>& roots,
                       const sys::Path& path);

/// Mounts the host's regular `file`, if it still has this `inode`, over its name in the view. That
/// reaches every sandbox that shows the view. The caller may have threads.
void bind_natively(int mount_namespace, const sys::Path& file, ino_t inode, const sys::Path& name);

}  // namespace devbox::workspace::view
