#pragma once

#include <map>
#include <string>
#include <string_view>

#include "workspace/gate/history.hpp"

namespace devbox::workspace::undo {

/// Which files undo leaves out: what tools can make again, and what is no part of the user's work.
/// An answer holds for the whole run.
class Scope {
 public:
  struct Answer {
    bool is_covered() const { return directory.empty() && !ignored; }

    /// The start of the path, if that is a dependency or build directory.
    std::string_view directory;
    /// An agent's transcript, or a database's shared memory.
    bool ignored = false;
  };

  /// All must outlive it.
  Scope(const Plan& plan, const Rules& rules, History& history)
      : plan_(plan), rules_(rules), history_(history) {}

  Answer of(std::string_view path, bool is_directory);

 private:
  struct Known {
    std::size_t length = 0;  ///< Of `Answer::directory`.
    bool ignored = false;
  };

  Known of_directory(std::string_view directory);
  bool is_made_by_tools(std::string_view directory);

  const Plan& plan_;
  const Rules& rules_;
  History& history_;
  std::map<std::string, Known, std::less<>> directories_;
  std::map<sys::Path, bool> untracked_;
};

}  // namespace devbox::workspace::undo
