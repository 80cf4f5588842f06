#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "sandbox/guard/lull.hpp"
#include "sys/file.hpp"
#include "sys/worker.hpp"

struct seccomp_notif;

namespace devbox::sandbox {

/// The calls to hold, besides the making of a user namespace.
struct Traps {
  bool removals = true;      ///< Of a file or a directory, as git does it.
  bool writes = false;       ///< Opening a file for writing, and giving one a name.
  bool directories = false;  ///< Making one.
};

/// A seccomp program that holds those calls until a `Tripwire` has seen them.
std::string tripwire_filter(Traps traps);

/// Only `nesting` can be relied on. Paths lie in the sandbox's memory, where it can change them.
struct Trip {
  enum class Kind {
    nesting,
    removal,  ///< By git.
    write,    ///< Of a file that `Interests::writing` wanted. It is not held, and has no `path`.
    lull,     ///< One has begun.
    escape,   ///< A write or a new directory, with a `path` that leaves the project by "..".
  };

  Kind kind;
  sys::Path path;
};

/// Answers the filter's calls on a thread of its own, so that a build never waits for the guard's
/// other work. It keeps the few that matter for `drain`.
class Tripwire {
 public:
  struct Interests {
    /// Learns the name of each file before it is written, or an empty one if that cannot be read,
    /// and says whether it makes a trip. Called on the thread.
    std::function<bool(std::string_view)> writing;
    /// Whether git's removal of something with this name makes one. Called on the thread.
    std::function<bool(std::string_view)> removing;
    /// The project, if escapes to the directory above it make one.
    sys::Path project;
  };

  /// Keeps `lull` up to date, which needs the trap for writes. `init` is devbox's own process
  /// inside.
  Tripwire(int listener, Interests interests, Lull& lull, pid_t init);

  /// Readable when `drain` has work.
  int descriptor() const { return bell_.get(); }
  /// A call that is held goes on after `handle`, or fails with the error number that it returns.
  void drain(const std::function<int(const Trip&)>& handle);

 private:
  struct Waiting {
    Trip trip;
    std::optional<std::uint64_t> call;  ///< If it is held.
  };

  void serve(int stop);
  void answer();
  void post(Waiting waiting);
  std::optional<Trip> examine(const seccomp_notif& call);
  void reply(std::uint64_t call, int error) const;

  int listener_;
  Interests interests_;
  Lull& lull_;
  pid_t init_;
  sys::Descriptor bell_;
  std::mutex mutex_;
  std::vector<Waiting> waiting_;
  std::optional<sys::Worker> worker_;
};

}  // namespace devbox::sandbox
