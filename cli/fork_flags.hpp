#pragma once

#include <string>

#include "cli/command.hpp"
#include "runtime/files/forked_run.hpp"

namespace devbox::cli {

/// `--fork[=NAME]`, `--fork-cleanup` and `--fork-project`.
class ForkFlags {
 public:
  void declare(Command& command);

  /// Throws for a name that no fork can have.
  runtime::ForkRequest request() const;
  /// The row for a dry run, or nothing if no fork is asked for.
  std::string describe(const config::Locations& locations) const;

 private:
  std::string name_;
  bool cleanup_ = false;
  bool project_ = false;
};

}  // namespace devbox::cli
