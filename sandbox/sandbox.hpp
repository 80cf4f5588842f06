#pragma once

#include <span>

#include "sandbox/files/mount.hpp"
#include "sandbox/helper.hpp"

namespace devbox::sandbox {

/// bwrap's namespaces with the init inside, waiting for commands. It ends with its helper.
class Sandbox {
 public:
  /// Starts bwrap, which builds `mounts` while the caller goes on.
  Sandbox(Helper& helper, const sys::Path& bwrap, std::span<const Mount> mounts);

  /// Waits until the mounts stand. Returns the init's process number on the host.
  pid_t await_init();
  /// Puts the init, and so all that it starts, under a seccomp filter.
  void confine(const sys::Descriptor& filter);
  /// The same, and returns the filter's listener. Empty, with nothing done, where devbox itself
  /// runs under a filter that has one.
  sys::Descriptor listen(const sys::Descriptor& filter);

  /// The sandbox's /proc, after `await_init`.
  int processes() const { return processes_.get(); }
  /// The socket for the `Session` of the first command, whose end is the sandbox's end.
  int first_session() const { return socket_.get(); }
  /// The socket for one more `Session`. Any thread may call it.
  sys::Descriptor new_session() const;

 private:
  sys::Descriptor socket_;
  sys::Descriptor errors_;
  sys::Descriptor processes_;
};

}  // namespace devbox::sandbox
