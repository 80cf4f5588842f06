#pragma once

#include <chrono>
#include <map>
#include <set>
#include <unordered_set>

#include "sandbox/guard/authorship.hpp"
#include "sandbox/guard/names.hpp"
#include "sandbox/guard/site.hpp"
#include "sandbox/guard/snapshot.hpp"
#include "sandbox/guard/tree.hpp"

namespace devbox::sandbox {

/// Keeps secrets unreadable.
class Masks {
 public:
  explicit Masks(Site& site);

  /// Whether `choose` wants to see this entry. For several threads at a time.
  bool is_notable(const Tree::Entry& entry) const;
  /// Decides what to mask, and with what. True if that has made more names notable: the hard links
  /// of a new secret.
  bool choose(const std::set<sys::Path>& found);
  void apply();

  /// The files and directories that are masked, with the plan's own covers over host files.
  std::vector<sys::Path> paths() const;
  /// The same, and the drafts and new names that they have got during the run.
  std::vector<sys::Path> paths_and_drafts() const;
  /// What is notable in `findings`, with the files that `fs.hide` matches by their directory and
  /// the private halves of keys.
  std::set<sys::Path> candidates(const Tree::Findings& findings);
  /// Those whose content the sandbox must not know.
  std::vector<sys::Path> secrets() const;
  bool any_tracked() const;
  bool has(const sys::Path& path) const { return masks_.contains(path); }
  /// The same, unless the mask is lifted for git.
  bool holds(const sys::Path& path) const;
  /// Whether writes to `path` matter: it is masked, or would be if the host had written it.
  bool concerns(const sys::Path& path) const { return has(path) || is_new_secret(path); }

  /// Something has appeared at `path`. Masks it if it replaces a masked file, or is a draft of one.
  void notice(const sys::Path& path);
  /// `path` has been written in place, or removed.
  void notice_write(const sys::Path& path);
  /// The sandbox is about to write a file called `name`, or any file if that is empty. True if that
  /// could be a secret. For another thread.
  bool expect_write(std::string_view name);
  /// No write will be announced, so any new secret may be the sandbox's.
  void expect_nothing() { blind_ = true; }
  /// Whether `settle` has work to do.
  bool is_unsettled() const { return !unsettled_.empty() || new_drafts_; }
  /// Decides what needs a finished file: a tracked secret shows what git has for it now, and a
  /// new one is masked unless the sandbox wrote it. Leaves for later what git is still at work on.
  /// True if masks have come or gone.
  bool settle();
  /// git is about to replace `path`. Lets it, if the file holds nothing but what is committed.
  void yield(const sys::Path& path);
  /// Reports the masks that fell off too late to be put back, and the secrets among `found` that
  /// never had one.
  void finish(const std::set<sys::Path>& found);

 private:
  using Clock = std::chrono::steady_clock;

  struct Mask {
    std::string content;
    Snapshot original;  ///< Without its content.
    sys::Path first_path;
    bool tracked = false;
    bool secret = true;
    bool planned = false;  ///< The file plan mounts it.
    bool lifted = false;   ///< For git, which replaces the file.
    bool by_git = false;   ///< What stands there next is the work of the sandbox's git.
    bool exposed = false;  ///< The file has stood without its mask since it was last settled.
  };

  void consider(const sys::Path& path);
  /// Masks the other names of files that no earlier run has masked. False if they have none.
  bool add_hard_links();
  bool is_open_to_mask(const sys::Path& path) const;
  bool lies_in_mask(const sys::Path& path) const;
  /// Whether its name or place makes `path` a secret, should it hold a private key.
  bool may_be_key(const sys::Path& path) const;
  /// The file whose public half `path` may be. Notes the name, even if nothing has it yet.
  std::optional<sys::Path> key_beside(const sys::Path& path);
  /// Whether `content` clears a file whose name or place is that of a secret.
  bool is_harmless(const sys::Path& path, std::string_view content) const;
  bool is_new_secret(const sys::Path& path) const;
  void note_draft(const sys::Path& path);
  bool mask_draft(const sys::Path& path);
  bool is_sandboxes(const sys::Path& path);
  /// If `patient`, false where a writer or git has to end first.
  bool mask_if_hosts(const sys::Path& path, bool patient);
  void renew_stand_in(const sys::Path& path, Mask& mask);
  bool is_forks_own(const sys::Path& path) const;
  bool is_in_flux(const sys::Path& path) const;
  /// If `patient`, false where a running git has to end first.
  bool follow_git(const sys::Path& path, Mask& mask, bool patient = false);
  void add(const sys::Path& path, const sys::Path& first_path);
  void add_directory(const sys::Path& path, const sys::Path& first_path);
  void use_committed_content();
  void put(const sys::Path& path, const Mask& mask);
  void report_exposure(const sys::Path& path, const Mask& mask);
  /// Goes on remembering the file that had `mask`, which may live on under another name.
  void retire(const Mask& mask);
  void announce();
  void remember();

  Site& site_;
  PathGlobs hidden_names_;  ///< The last part of each glob of `fs.hide`.
  PathGlobs reveal_;
  Authorship authorship_;
  bool blind_ = false;
  std::map<sys::Path, Mask> masks_;
  /// What earlier runs masked, by identity, so that no rename unmasks a file.
  std::map<std::string, sys::Path> remembered_;
  std::map<std::string, sys::Path> retired_;
  std::set<sys::Path> paired_;  ///< Paths with a `.pub` file beside them.
  std::set<sys::Path> drafts_;
  bool new_drafts_ = false;
  std::unordered_set<ino_t> inodes_;
  std::map<sys::Path, Clock::time_point> unsettled_;  ///< Since when.
};

}  // namespace devbox::sandbox
