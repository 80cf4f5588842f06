#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/files/plan.hpp"
#include "sandbox/link.hpp"
#include "sys/process.hpp"
#include "sys/worker.hpp"

namespace devbox::sandbox {

/// The process that runs the guards, as devbox drives it. If devbox dies, it still cleans up after
/// the sandbox. If it dies itself, so does the sandbox.
class Warden {
 public:
  /// Puts the sandbox under a seccomp filter, and returns the filter's listener if it can have one.
  using Listen = std::function<sys::Descriptor(const sys::Descriptor& filter)>;

  /// Forks, so it comes before any thread.
  explicit Warden(const FilePlan& plan);
  ~Warden();

  /// Returns once the guards stand, with what to tell the user.
  std::vector<std::string> install(pid_t inside, const Listen& listen);
  /// After `install`: the masked files whose content the sandbox must not know.
  const std::vector<sys::Path>& secrets() const { return secrets_; }
  /// Ends what is left of the sandbox, and returns what to tell the user.
  std::vector<std::string> finish();

 private:
  std::optional<Link> link_;
  sys::Child process_;
  std::vector<sys::Path> secrets_;
  std::optional<sys::Worker> watchdog_;
};

}  // namespace devbox::sandbox
