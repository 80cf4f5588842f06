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
  /// Puts the init, and so all that it starts, under a seccomp filter and Landlock.
  void confine(const sys::Descriptor& filter, bool strict_sockets);
  /// Adds a seccomp filter, and returns its listener. Empty, with nothing done, where devbox itself
  /// runs under a filter that has one.
  sys::Descriptor listen(const sys::Descriptor& filter);

  /// The sandbox's /proc, after `await_init`.
  int processes() const { return processes_.get(); }
  /// Leads to the sandbox's root, after `await_init`. Once a command runs, it may hold traps.
  const sys::Path& root() const { return root_; }
  /// The socket for the session of the first command, whose end is the sandbox's end.
  int first_session() const { return socket_.get(); }
  /// Has the init serve one more session, on the other end of `socket`. Any thread may call it.
  void add_session(const sys::Descriptor& socket) const;

 private:
  sys::Descriptor socket_;
  sys::Descriptor errors_;
  sys::Descriptor bwrap_end_;
  sys::Descriptor processes_;
  sys::Path root_;
};

}  // namespace devbox::sandbox
