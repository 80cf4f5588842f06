#pragma once

#include <optional>
#include <set>

#include "workspace/plan.hpp"
#include "workspace/rules/rules.hpp"

namespace devbox::workspace {

/// A file is masked by where it really lies. A link in the place of a directory could have the user
/// save a secret at the usual path, and the sandbox read it where nothing is masked.
///
/// A link strays if it leads into a dependency, to a place outside the grants where a file can be
/// saved, or to a directory with such a link. No later step of a sandbox makes a link stray that
/// did not: the project's state remembers the paths on which that depends, for all runs at once.
///
/// One object serves one step, such as a directory's move, since it keeps what it has seen.
class StrayLinks {
 public:
  /// All must outlive it. `clean` has the directories that were found without a stray link, and may
  /// last for a run: the sandbox adds none, and could have linked to one before the user does.
  StrayLinks(const Plan& plan, const Rules& rules, std::set<sys::Path>& clean)
      : plan_(plan), rules_(rules), clean_(clean) {}

  static sys::Path directory(const Plan& plan) { return plan.state / "links"; }

  /// Whether a link with this text may come to `path`, beside those that it has admitted before.
  bool admits(const sys::Path& path, std::string_view text);
  /// Comes before a link leaves the host, to which the user may bring it back. True if it strays.
  bool note_leaving(const sys::Path& path, std::string_view text);

 private:
  /// What the judgement of one link rests on.
  struct Grounds {
    std::vector<sys::Path> pins;  ///< These must not become links.
    sys::Path directory;          ///< No link below it may stray.
  };

  sys::Path record_of(const char* kind, const sys::Path& path) const;
  void record(const char* kind, const sys::Path& path, std::string_view content = {}) const;
  std::optional<sys::Path> target_of(const sys::Path& path, const sys::Path& text,
                                     Grounds& grounds) const;
  bool meets_absent_link(const sys::Path& path, const sys::Path& reached, bool ends_there);
  bool strays_itself(const sys::Path& path, std::string_view text, Grounds& grounds);
  bool has_stray_link(const sys::Path& top);
  bool strays(const sys::Path& path, std::string_view text, Grounds& grounds);

  const Plan& plan_;
  const Rules& rules_;
  std::set<sys::Path>& clean_;
  std::set<sys::Path> unclean_;
  std::set<sys::Path> admitted_;
  std::optional<std::vector<sys::Path>> absent_;
};

}  // namespace devbox::workspace
