#pragma once

#include "sandbox/cgroup.hpp"
#include "sandbox/helper.hpp"
#include "sandbox/owners.hpp"

namespace devbox::sandbox {

/// Process 1 of the container engine, as devbox drives it.
class EngineProcess {
 public:
  /// Starts it in the sandbox of `init`, in which no command has run yet, under the sandbox's own
  /// restrictions. Returns once it listens.
  EngineProcess(Helper& helper, const Cgroup& cgroup, pid_t init, sys::Descriptor seccomp_filter,
                sys::Descriptor landlock_ruleset);

  /// The engine or the container that holds the socket with this inode.
  std::optional<Owner> owner_of(std::uint32_t inode) { return owners_->find(inode); }

  /// Returns once it and all containers are gone: whether a client has ever called it.
  bool end();

 private:
  sys::Descriptor progress_;
  sys::Descriptor process_;
  sys::Descriptor processes_;  ///< Its /proc.
  std::optional<Owners> owners_;
};

}  // namespace devbox::sandbox
