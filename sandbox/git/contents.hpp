#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox/git/repository.hpp"

/// What a repository holds. It may be hostile: where git itself has to answer, it runs in a
/// sandbox of its own, with a time limit, and sees only the index and the objects.
namespace devbox::sandbox::git {

/// What git stores for `content` when it converts line ends. Nothing unless each is CRLF.
std::optional<std::string> without_crlf(std::string_view content);

/// The tracked files of a work tree, as of construction. Names are relative to the work tree.
class Index {
 public:
  /// No program is run from below `writable`.
  Index(Repository repository, std::vector<sys::Path> writable);

  const sys::Path& work_tree() const { return repository_.work_tree; }
  bool tracks(const std::string& name) const;
  /// Errs towards yes.
  bool tracks_below(const std::string& directory) const;
  /// The content that git has for those of `names` that it tracks.
  std::map<std::string, std::string> contents(const std::vector<std::string>& names) const;
  std::vector<std::string> names() const;

  struct Marking {
    std::vector<std::string> names;
    bool skipped;
    sys::Path scratch;  ///< A free path, out of any sandbox's reach.
    uid_t user;
    gid_t group;
    /// The files whose stat data, with that owner, the entries of these names are to get.
    std::map<std::string, sys::Path> shown;
    std::function<bool()> must_wait;  ///< Asked at the last moment.
    std::mutex* turn;                 ///< Held from then until the index is unlocked again.
  };
  /// Sets or clears `skip-worktree` in the repository's index, and in a sparse checkout
  /// `assume-unchanged` too. False if the index has changed since, or is locked.
  bool mark(const Marking& marking) const;

 private:
  bool may_track(const std::string& name) const;
  /// Nothing if it fails without a word. `layout` is more of bwrap's arguments.
  std::optional<std::string> ask_git(const std::vector<std::string>& arguments,
                                     std::string_view input,
                                     const std::vector<std::string>& layout = {}) const;
  bool replace(std::string_view bytes) const;

  Repository repository_;
  std::vector<sys::Path> writable_;
  std::string bytes_;
  std::vector<sys::Path> shared_indexes_;
  bool names_are_whole_ = true;  ///< Each name stands in `bytes_` as it is.
};

/// The objects that a repository had before a given time. It goes by the names and change times of
/// object files, which a sandbox cannot set back.
class OldObjects {
 public:
  OldObjects(const Repository& repository, std::chrono::nanoseconds time);

  /// git touches a loose object when it is asked to store the same content again. This makes those
  /// that are untouched so far count from now on.
  void note_loose();
  /// Also where `content` is the blob as git checks it out with `eol=crlf` or `core.autocrlf`.
  bool has_blob(std::string_view content) const;

 private:
  bool has_exactly(std::string_view content) const;

  sys::Path directory_;
  std::chrono::nanoseconds time_;
  std::vector<sys::Descriptor> packs_;
  std::set<std::string> loose_;
};

}  // namespace devbox::sandbox::git
