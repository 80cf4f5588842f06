#pragma once

#include <vector>

#include "config/policy/settings.hpp"
#include "workspace/gate/journal.hpp"
#include "workspace/undo/stamp.hpp"

/// A project's store: a directory for each run that has changed something.
namespace devbox::workspace::undo {

/// `state` is the project's state directory, without links.
sys::Path store_of(const sys::Path& state);

/// The runs' directories, the latest first.
std::vector<sys::Path> runs_in(const sys::Path& store);

/// Keeps other undoing, and pruning, out until it is closed. Without `wait`, empty if it is taken.
sys::Descriptor lock_store(const sys::Path& store, bool wait);

/// Spares `prune` a walk of the run's directory.
void note_size(const sys::Path& run, std::uint64_t bytes);

/// Removes the runs that are too old. If `latest` is there, which always stays, also the oldest
/// beyond the size.
void prune(const sys::Path& store, const config::UndoSettings& settings, const std::string& latest);

/// A file whose content undo changes gets a new time, or builds would miss it. This remembers the
/// time that it stands for, so that the run before can be undone next.
class RestoredTimes {
 public:
  explicit RestoredTimes(const sys::Path& store);

  void add(const Stamp& restored, std::chrono::nanoseconds original);
  bool stands_for(const Stamp& found, std::chrono::nanoseconds time) const {
    return follow(found, time) == time;
  }

 private:
  std::chrono::nanoseconds follow(const Stamp& found, std::chrono::nanoseconds wanted) const;

  Journal journal_;
};

}  // namespace devbox::workspace::undo
