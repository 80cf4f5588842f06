#pragma once

#include <string>

#include "sandbox/guard/report.hpp"
#include "sandbox/guard/snapshot.hpp"

namespace devbox::sandbox {

/// Messages show control characters and bytes outside UTF-8 as \xNN, which only $'...' reads back.
std::string pasteable(const std::string& word);

/// The shell command that moves a file from its `place` in the quarantine to its `origin`.
std::string restoring_command(const sys::Path& place, const sys::Path& origin);

/// Takes files out of the reach of the host's programs, and loses none.
class Quarantine {
 public:
  /// `directory` is made when it is needed.
  Quarantine(sys::Path directory, Report& report)
      : directory_(std::move(directory)), report_(report) {}

  /// Moves whatever is at `path`, and reports it with the command that brings it back. `detail`
  /// says what became of the place. Throws if it is still there.
  void take(const sys::Path& path, const std::string& detail);
  /// The same for a copy of `file`, where the caller makes `path` harmless. Throws.
  void keep(const sys::Path& path, const Snapshot& file, const std::string& detail);
  /// Adds `ending` to the command that brings `path` back.
  void amend(const sys::Path& path, const std::string& ending);
  /// A new name in the quarantine, for what is or would be at `path`.
  sys::Path place_for(const sys::Path& path);
  /// For the quarantine of a run that was cut short: completes its moves, and reports what it
  /// holds.
  void resume();

 private:
  void tell(const sys::Path& path, const sys::Path& place, const std::string& detail);
  std::string topic() const { return "in " + directory_.native(); }

  sys::Path directory_;
  Report& report_;
  std::size_t taken_ = 0;
};

}  // namespace devbox::sandbox
