#pragma once

#include <functional>
#include <vector>

#include "workspace/undo/journal.hpp"
#include "workspace/undo/store.hpp"

namespace devbox::workspace::undo {

/// Why a path stays as it is.
enum class Obstacle : std::uint8_t {
  none,
  changed_since,
  not_kept,
  moved_file_changed,  ///< The old content is in a file of another name, which has changed since.
  only_copy,           ///< It was moved from a path that cannot be restored.
  not_empty,           ///< A directory with entries that stay.
  parent_stays,
  repository_used,
  database_used,
};

/// What is left to do about one path.
struct Step {
  const PathChange* change;
  Stamp found;  ///< What is there now.
  Obstacle obstacle = Obstacle::none;
  /// The change at whose path the old content is, if it is not in the store.
  const PathChange* source = nullptr;
};

struct StepOptions {
  /// Absolute. A directory stands for all below it, and a renamed file for both its names. None is
  /// all.
  std::vector<sys::Path> paths;
  bool force = false;  ///< What has changed since is no obstacle.
  /// No program is taken from below these.
  std::vector<sys::Path> writable;
};

/// Compares a run's changes with the host's files. A path that is as it was before the run has no
/// step, and `times` learns of it if only its time differs. They come in the record's order.
std::vector<Step> find_steps(const RunRecord& record, RestoredTimes& times,
                             const StepOptions& options);

/// The file at `path`, which follows no link. With errno set if that is empty.
Stamp stamp_at(const sys::Path& path);

}  // namespace devbox::workspace::undo
