#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/containers/subordinate_ids.hpp"

namespace devbox::sandbox::containers {

/// Below a project's state.
inline constexpr const char* store_name = "containers";

/// What one run's engine has on the host's disk. The images last. The containers and volumes go at
/// the end, and what they left in other directories becomes the user's again.
class Store {
 public:
  /// `bound` are the host's paths that the sandbox writes without the view.
  Store(const sys::Path& state, const std::string& run, std::optional<SubordinateIds> ids,
        const std::vector<sys::Path>& bound);

  const sys::Path& images() const { return images_; }
  const sys::Path& run_directory() const { return run_; }

  /// Once the engine has gone. Files that a live run shares wait for the last run's end. It forks
  /// if the engine was `used`, or files have waited. Returns what to tell the user.
  std::vector<std::string> finish(bool used);

  /// Does the same for the runs that were killed.
  static std::vector<std::string> finish_killed_runs(const sys::Path& state,
                                                     std::span<const sys::Path> writable);

  // For a project without a live run. Both fork, since the user alone may not enter every image.
  static std::uint64_t bytes(const sys::Path& state);
  static void remove(const sys::Path& state);

 private:
  std::optional<SubordinateIds> ids_;
  sys::Path images_;
  sys::Path run_;
  sys::Descriptor ledger_;
};

}  // namespace devbox::sandbox::containers
