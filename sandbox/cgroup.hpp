#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::config {
struct ResourceLimits;
}

namespace devbox::sandbox {

/// The nearest cgroup from `own` up to `root` in which the user may make one with `controllers`.
std::optional<sys::Path> delegated_cgroup(const sys::Path& root, const sys::Path& own,
                                          const std::vector<std::string>& controllers);

/// Holds a sandbox to the limits on memory and processes, with cgroup v2. It must outlive them.
class Cgroup {
 public:
  /// Does nothing without limits. Throws where no delegated cgroup can enforce them.
  explicit Cgroup(const config::ResourceLimits& limits);
  Cgroup(const Cgroup&) = delete;
  ~Cgroup();

  /// Moves the sandbox's init in, before it starts anything.
  void add(pid_t init) const;
  /// Tells the user of the limits that were hit.
  std::vector<std::string> notices() const;

 private:
  sys::Path path_;
};

}  // namespace devbox::sandbox
