#pragma once

#include <functional>
#include <set>
#include <string_view>

#include "sandbox/guard/site.hpp"
#include "sandbox/guard/snapshot.hpp"

/// Which files a program on the host would run, or take orders from.
namespace devbox::sandbox {

/// Stored in ledgers: new ones go at the end.
enum class Role {
  program,     ///< Any content is a risk: hooks, task files, direnv and agent settings.
  git_config,  ///< Some settings are.
  pointer,     ///< Names a git directory.
  todo,        ///< Steps of a rebase or a cherry-pick.
  stray,       ///< A link or special file among an agent's records, or a link among git's.
};

struct Sighting {
  sys::Path path;  ///< Without links, except that it may be one.
  Role role;
  sys::Path git_directory;  ///< That it belongs to, if any.
};

/// If an entry with this name can lead to such a file, the name as programs spell it, which differs
/// on a file system that ignores case. Otherwise empty.
std::string_view landmark_name(std::string_view name);

/// The paths that a survey depends on.
struct Survey {
  /// Whether a change at `path` could give another result.
  bool concerns(const sys::Path& path) const;

  std::set<sys::Path> probed;
  std::set<sys::Path> listed;  ///< Directories in which every file counts.
  std::set<sys::Path> git_directories;
};

/// Deals with one file, and returns what then stands there. Only that is followed further, so a
/// planted link or setting never draws other files in.
using Inspector = std::function<Snapshot(const Sighting&)>;

/// Hands `inspect` each such file in the guarded trees that `landmarks` lead to.
Survey take_survey(const Site& site, const std::set<sys::Path>& landmarks,
                   const Inspector& inspect);

}  // namespace devbox::sandbox
