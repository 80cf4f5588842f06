#pragma once

#include <set>

#include "workspace/gate/history.hpp"
#include "workspace/gate/journal.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/gate/stray_links.hpp"
#include "workspace/git/config.hpp"

namespace devbox::workspace {

/// What the host gets of a change to a guarded file.
struct Verdict {
  bool passes = false;
  /// What to write in place of the sandbox's content. If it does not pass, the harmless part.
  std::optional<std::string> content;
  std::string note;  ///< What the user should hear of it, after the file's name.
};

/// Tells the changes that are provably harmless. It decides, and changes no file of the project.
class Vetting {
 public:
  /// All must outlive it.
  Vetting(const Plan& plan, const Rules& rules, History& history, StrayLinks::Memory& links)
      : plan_(plan),
        rules_(rules),
        history_(history),
        links_(links),
        withheld_(plan.state / "held-content", "devbox held content 1") {}

  /// For putting `wanted` in the place of `host`. Either may not exist, and both have their
  /// content.
  Verdict judge(const sys::Path& path, const Place& place, const Snapshot& host,
                const Snapshot& wanted);

  /// Whether `path` is the project's own git directory, or the file that names it.
  bool is_projects_git(const sys::Path& path) const;

  /// Content that a sandbox has brought does not become the repository's own by being committed,
  void note_held(const sys::Path& path, const Snapshot& file);
  /// but once the user has put it on the host.
  void note_taken(const Snapshot& file);
  /// From now on it counts at this path, though a sandbox has committed it.
  void note_accepted(const sys::Path& path, const Snapshot& file);

 private:
  bool is_withheld(const Snapshot& file) const;
  bool is_committed(const sys::Path& path, const Place& place, const Snapshot& file);
  bool is_in_reach(const sys::Path& base, const sys::Path& named) const;
  bool may_remove(const sys::Path& path, const Place& place, const Snapshot& host);
  bool is_harmless_link(const sys::Path& path, const Place& place, const Snapshot& link);
  bool is_sound_pointer(const sys::Path& path, const Snapshot& file) const;
  Verdict judge_config(const sys::Path& path, const Snapshot& host, const Snapshot& wanted);

  const Plan& plan_;
  const Rules& rules_;
  History& history_;
  StrayLinks::Memory& links_;
  Journal withheld_;  ///< By the content's digest, or that of a path with its content.
  std::map<sys::Path, std::set<std::string>> new_remotes_;
  std::map<sys::Path, git::Config> first_configs_;  ///< Before the sandbox first changed each.
};

}  // namespace devbox::workspace
