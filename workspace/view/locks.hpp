#pragma once

#include <map>

#include "workspace/view/lock_kind.hpp"
#include "workspace/view/node.hpp"

namespace devbox::workspace::view {

/// Takes the sandbox's `flock` and `fcntl` locks on the host's files, where they meet those of the
/// host's programs and of other runs. Each owner's record locks are those of an open file
/// description of its own. Nothing here waits.
class Locks {
 public:
  /// False if another holds it. Throws `std::system_error` for any other failure, and `Postponed`.
  /// It calls `kind` only where that matters.
  bool set(Handle& handle, const fuse_lk_in& request, bool may_write,
           const std::function<LockKind()>& kind);
  fuse_file_lock test(Handle& handle, const fuse_lk_in& request);

  /// A process loses its record locks when it closes any descriptor of the file (fcntl(2)).
  void drop_owner(const Node& node, std::uint64_t owner);
  void drop_taken_through(const Handle& handle);

 private:
  struct Owner {
    sys::Descriptor file;
    const Handle* handle;
    pid_t process;
    bool outlives_process;
  };

  bool drop_dead_owners(const Node& node);

  std::map<std::pair<std::uint64_t, std::uint64_t>, Owner> owners_;  ///< By node and owner.
};

}  // namespace devbox::workspace::view
