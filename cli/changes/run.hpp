#pragma once

#include <optional>

#include "config/locations.hpp"
#include "workspace/gate/diff.hpp"
#include "workspace/undo/steps.hpp"

namespace devbox::cli {

/// What the user typed for files, as absolute paths with no link above their last name.
std::vector<sys::Path> resolve_paths(const std::vector<std::string>& words,
                                     const config::Locations& locations);

/// The directory in the project's undo store of the run whose id starts or ends with `run`. If that
/// is empty or "last", of the last run that has changed files, and any of `paths` if there are any.
/// Throws if `run` could mean several.
std::optional<sys::Path> find_run(const config::Locations& locations, const std::string& run,
                                  const std::vector<sys::Path>& paths);

sys::Path undo_store(const config::Locations& locations);

/// "20270102-070000-3fa9c1 (claude)".
std::string run_title(const sys::Path& directory);

/// The names at the top of the project that a run has changed, or changed something below.
std::vector<std::string> top_names(const workspace::undo::RunRecord& record,
                                   const config::Locations& locations);

/// What still stands of one run's changes to the host's files.
class RunReview {
 public:
  /// One line of a list. A directory that came, went or moved stands for its files, and so does
  /// git's.
  struct Row {
    enum class Kind { added, changed, removed, renamed, held };

    Kind kind;
    std::string name;
    std::string new_name;   ///< Of a rename.
    std::size_t files = 0;  ///< Below a directory.
    workspace::undo::Obstacle obstacle;
  };

  /// `locations` must outlive it.
  RunReview(const config::Locations& locations, const sys::Path& directory,
            std::vector<sys::Path> paths, bool force = false);

  const workspace::undo::RunRecord& record() const { return record_; }
  const std::vector<workspace::undo::Step>& steps() const { return steps_; }
  workspace::undo::RestoredTimes& times() { return times_; }

  std::vector<Row> rows() const;
  /// One object a line, for each path.
  void print_json() const;
  void print_diff(const workspace::Differ& differ) const;
  /// What the record lacks, for the user.
  std::vector<std::string> omissions() const;

 private:
  std::string name_of(std::string_view path) const;
  /// Whether another step says all that there is to say of it.
  bool is_rename_target(const workspace::undo::Step& step) const;

  const config::Locations& locations_;
  std::vector<sys::Path> paths_;
  workspace::undo::RunRecord record_;
  workspace::undo::RestoredTimes times_;
  std::vector<workspace::undo::Step> steps_;
  std::set<const workspace::undo::PathChange*> rename_targets_;
};

const char* to_text(RunReview::Row::Kind kind);
/// Why a path cannot be undone.
const char* to_text(workspace::undo::Obstacle obstacle);
/// " (3 files)", or nothing.
std::string count_text(std::size_t files);

}  // namespace devbox::cli
