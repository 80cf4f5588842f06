#pragma once

#include <map>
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
  /// What one gate knows of links, beside the records in the project's state.
  struct Memory {
    /// Of the links that the survey has found. Unlike records, these go where the project goes.
    const std::set<sys::Path>& pins;
    bool previews = false;                    ///< New records stay in `unsaved`.
    std::set<sys::Path> unsaved;              ///< By their files.
    std::map<sys::Path, sys::Path> absent;    ///< The links in the records read so far, by file.
    std::map<sys::Path, std::string> placed;  ///< The texts admitted where the host had nothing.
  };

  /// All must outlive it. `clean` has the directories that were found without a stray link, and may
  /// last for a run: the sandbox adds none, and could have linked to one before the user does.
  StrayLinks(const Plan& plan, const Rules& rules, Memory& memory, std::set<sys::Path>& clean)
      : plan_(plan), rules_(rules), memory_(memory), clean_(clean) {}

  static sys::Path directory(const Plan& plan) { return directory(plan.state); }
  /// The stray links that sandboxes have taken off the host, by the records in a project's state.
  static std::vector<sys::Path> absent_links(const sys::Path& state);
  /// The names that must not become links, since this link has a `..` after them.
  static std::vector<sys::Path> pins_of(const sys::Path& path, const sys::Path& text);

  /// Whether a link with this text may come to `path`, beside those that it has admitted before.
  bool admits(const sys::Path& path, std::string_view text);
  /// Comes before a link leaves the host, to which the user may bring it back.
  void note_leaving(const sys::Path& path, std::string_view text);
  /// Whether this very link has left the host. It may come back, since none has been led to it.
  bool is_absent(const sys::Path& path, std::string_view text) const;

 private:
  /// What the judgement of one link rests on.
  struct Grounds {
    std::vector<sys::Path> pins;  ///< These must not become links.
    sys::Path directory;          ///< No link below it may stray.
  };

  static sys::Path directory(const sys::Path& state) { return state / "links" / "1"; }

  sys::Path record_of(const char* kind, const std::string& key) const;
  bool has_record(const char* kind, const std::string& key) const;
  void record(const char* kind, const std::string& key, std::string_view content = {});
  bool is_closed(const sys::Path& path) const;
  bool can_pin(const sys::Path& path, const sys::Path& name) const;
  bool meets_absent_link(const sys::Path& path, const sys::Path& reached, bool ends_there);
  bool strays_itself(const sys::Path& path, std::string_view text, Grounds& grounds);
  bool has_stray_link(const sys::Path& top);
  bool strays(const sys::Path& path, std::string_view text, Grounds& grounds);

  const Plan& plan_;
  const Rules& rules_;
  Memory& memory_;
  std::set<sys::Path>& clean_;
  std::set<sys::Path> unclean_;
  std::set<sys::Path> admitted_;
  bool has_read_absent_ = false;
};

}  // namespace devbox::workspace
