#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/policy/settings.hpp"
#include "config/policy/socket_address.hpp"
#include "sandbox/files/mount.hpp"
#include "sandbox/helper.hpp"
#include "sandbox/owners.hpp"

/// The seam between a run and the means of its isolation. What all back ends share stays outside:
/// the helper's network namespace with the ruleset and the proxy's sockets, and its mount namespace
/// with the sources of the mounts. A back end puts the command behind both.
namespace devbox::sandbox {

/// What a sandbox is to be, in no back end's terms. One that cannot keep a part refuses it.
struct SandboxPlan {
  std::span<const Mount> mounts;
  std::span<const sys::Path> writable;  ///< No host program is taken from below these.
  bool allow_tracing = false;
  bool strict_sockets = false;
  config::ResourceLimits limits;
  bool containers = false;        ///< It has a container engine, whose files are among the mounts.
  std::vector<sys::Path> grants;  ///< What the host changes there must show at once.
  std::span<const Mount> special_files;   ///< The host's sockets, pipes and devices that it gets.
  std::vector<std::uint16_t> host_ports;  ///< Where devbox listens, through `Sandbox::socket`.
};

/// One live sandbox with the init inside, waiting for commands. It ends with its helper.
class Sandbox {
 public:
  virtual ~Sandbox() = default;

  // The steps of its start, in this order. Failures are `StepError`s.

  /// Waits until the mounts stand.
  virtual void await_mounts() = 0;
  /// Puts the init, and so all that it starts, under the plan's restrictions.
  virtual void confine() = 0;

  // After `await_mounts`, any thread may call the rest.

  /// Leads to the sandbox's root. Once a command runs, it may hold traps.
  virtual const sys::Path& root() const = 0;
  /// The socket for the `run_session` of the first command, whose end is the sandbox's end.
  virtual int first_session() const = 0;
  /// Has the init serve one more session, on the other end of `socket`.
  virtual void add_session(const sys::Descriptor& socket) = 0;

  /// socket(2) where the command's loopback is, for host ports and published ports.
  virtual sys::Descriptor socket(int domain, int type, int protocol) = 0;
  /// Makes sure that such a socket can reach the command's `port`.
  virtual void expose(std::uint16_t /*port*/) {}
  /// The TCP ports on which something listens there.
  virtual std::set<std::uint16_t> listening_ports() = 0;
  /// The process that sends `flow`. Nothing if it has gone.
  virtual std::optional<Owner> owner_of(const config::Flow& flow) = 0;

  /// Once the command has ended, ends the containers. Returns whether there may have been any.
  virtual bool end_containers() { return false; }
};

/// Makes the one sandbox of a run. It must outlive the helper, since it may hold what can be given
/// back only when every process is gone.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The host program that it would start. Throws a `StepError` if there is none.
  virtual sys::Path find_program(std::span<const sys::Path> writable) const = 0;
  /// Throws if the host lacks something for the settings in `plan`, and starts nothing. `root` is a
  /// directory that stands for the sandbox's root.
  virtual void check(const SandboxPlan& plan, const sys::Path& root) const = 0;
  /// What `start` would do, as printable lines. Changes nothing.
  virtual std::string describe(const SandboxPlan& plan) const = 0;
  /// Begins to build the sandbox, and returns while that goes on. It starts no thread, so devbox
  /// can still fork, and keeps nothing of `plan`. `helper` must outlive the result.
  virtual std::unique_ptr<Sandbox> start(const SandboxPlan& plan, Helper& helper) = 0;
  /// Once the command has ended: what to tell the user, such as the limits that were hit.
  virtual std::vector<std::string> notices() const = 0;
};

}  // namespace devbox::sandbox
