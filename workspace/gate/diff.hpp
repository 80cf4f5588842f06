#pragma once

#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {

/// Turns changes into text for a reviewer's terminal, in git's form of the unified diff. Nothing in
/// the result acts on a terminal.
class Differ {
 public:
  /// What becomes of a file with a NUL byte, which a shell would run all the same.
  enum class Binary { named, shown };

  /// Takes diff(1) from outside `project`. Throws if there is none.
  explicit Differ(const sys::Path& project);

  /// `label` stands for the path. Both sides have their size.
  std::string text(const std::string& label, const Snapshot& before, const Snapshot& after,
                   Binary binary = Binary::named) const;
  /// Only the lines that name the file and its modes.
  static std::string head(const std::string& label, mode_t before, mode_t after);

 private:
  std::string hunks(const std::string& before, const std::string& after) const;

  sys::Path program_;
};

}  // namespace devbox::workspace
