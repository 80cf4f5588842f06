#pragma once

#include <optional>
#include <string>

#include "sandbox/fork/changes.hpp"

namespace devbox::sandbox::fork {

/// Turns changes into text for a reviewer's terminal, in git's form of the unified diff.
class Patcher {
 public:
  /// `program` is the host's diff(1).
  explicit Patcher(sys::Path program) : program_(std::move(program)) {}

  /// `label` stands for the change's path. Nothing in the result acts on a terminal.
  std::string text(const Comparison& comparison, const Change& change,
                   const std::string& label) const;

 private:
  std::string hunks(const std::string& before, const std::string& after) const;

  sys::Path program_;
};

}  // namespace devbox::sandbox::fork
