#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::runtime {

/// What `--result` tells a program about a run.
struct RunResult {
  std::string run;  ///< Empty if no sandbox was started. So is `log_head`.
  int exit = 0;
  std::uint64_t requests = 0;
  std::uint64_t denied = 0;  ///< Without the telemetry that a preset expects.
  std::uint64_t bytes_sent = 0;
  std::vector<sys::Path> held;  ///< The changes of this run that wait for the user.
  std::string log_head;
};

/// The file that `--result` names. It may lie where the sandbox writes.
class ResultFile {
 public:
  /// Resolves the directory now, so that no link which the sandbox plants is followed later. Nor
  /// is one followed that is in `project` already.
  ResultFile(const sys::Path& path, const sys::Path& project);

  void write(const RunResult& result) const;

 private:
  sys::Path path_;
};

}  // namespace devbox::runtime
