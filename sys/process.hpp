#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sys/descriptor.hpp"
#include "sys/file.hpp"

namespace devbox::sys {

/// A descriptor that names the process, and becomes readable when it ends.
Descriptor watch_process(pid_t pid);

/// The one owner of a child process. One that was not waited for is killed and reaped.
class Child {
 public:
  Child() = default;
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(Child&& other) noexcept : pid_(other.release()) {}
  Child& operator=(Child&& other) noexcept {
    std::swap(pid_, other.pid_);
    return *this;
  }
  ~Child();

  pid_t pid() const { return pid_; }
  explicit operator bool() const { return pid_ > 0; }
  pid_t release() { return std::exchange(pid_, -1); }
  Descriptor watch() const { return watch_process(pid_); }
  /// Waits for the end, and returns the status as a shell would: 128+N for signal N.
  int wait();

 private:
  pid_t pid_ = -1;
};

/// A program to start. It inherits no variable, descriptor or blocked signal but those named here.
struct Spawn {
  Path program;                          ///< Absolute: `PATH` is not searched.
  std::vector<std::string> arguments;    ///< With the program's name first.
  std::vector<std::string> environment;  ///< As `NAME=VALUE`.
  /// The child's descriptor N is `descriptors[N]`. Negative or missing standard ones are /dev/null.
  std::vector<int> descriptors;
  Path directory = "/";
  bool own_session = false;  ///< Keeps the terminal's signals from it.
};

/// Safe beside threads. Throws if the program cannot be started.
Child spawn(const Spawn& request);

struct Captured {
  int status;
  std::string output;
  std::string errors;
};

/// Runs a program to its end, with descriptors 1 and 2 collected. Kills it and throws if it takes
/// longer than `time` or writes more than `limit` bytes.
Captured capture(Spawn request, std::chrono::milliseconds time, std::size_t limit);

/// Two connected Unix sockets that keep message boundaries, for talking to a child.
std::pair<Descriptor, Descriptor> make_socket_pair();

/// This process's environment, as `NAME=VALUE`.
std::vector<std::string> own_environment();

/// The same for a host program, with no directory in `writable` on its `PATH`: what it starts in
/// turn must not come from a sandbox either.
std::vector<std::string> host_environment(std::span<const Path> writable);

/// The real path of a program that devbox may run on the host. `name` is absolute, or is looked
/// for on `PATH` and in the system's directories. A copy that the user cannot change wins over any
/// other. One that is reached through `writable` (real paths), or through what could be another
/// sandbox's project, is never chosen.
std::optional<Path> find_host_program(std::string_view name, std::span<const Path> writable);

}  // namespace devbox::sys
