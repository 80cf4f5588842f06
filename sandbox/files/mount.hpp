#pragma once

#include <string>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// One step in building the sandbox's file tree, which starts as an empty directory. Missing
/// parents of `target` are created.
struct Mount {
  enum class Kind {
    read_only,  ///< The host's `source`, and all mounted below it.
    writable,   ///< The same, and writes reach the host.
    device,     ///< The same, and device nodes work.
    scratch,    ///< An empty file system in memory, with `mode`.
    directory,  ///< A plain directory with `mode`. Not a mount.
    file,       ///< A plain file with `content` and `mode`, in a directory of ours. Not a mount.
    cover,      ///< A read-only file with `content` and `mode`, over what is there.
    link,       ///< A symbolic link that reads `source`. Not a mount.
    processes,  ///< The sandbox's own /proc.
    devices,    ///< A minimal /dev, with its own terminals and shared memory.
    seal,       ///< Makes the one file system at `target` read-only.
  };

  Kind kind;
  sys::Path target;
  sys::Path source;
  std::string content;
  mode_t mode = 0755;
};

}  // namespace devbox::sandbox
