#pragma once

#include <exception>
#include <map>
#include <set>

#include "workspace/gate/disk.hpp"
#include "workspace/gate/secrets.hpp"
#include "workspace/gate/tree.hpp"
#include "workspace/git/config.hpp"

namespace devbox::workspace {

/// Finds what no name tells, and marks it in the rules: git directories, the hooks and includes
/// that their settings name, and the targets of links that stand for guarded or secret files.
class Survey {
 public:
  /// All must outlive it. It starts with the user's own settings.
  /// Without `secrets` it only marks.
  Survey(const Plan& plan, Rules& rules, Secrets* secrets, const Disk& disk = Disk::host());

  /// Walks the grants, less their dependencies, for the directories that `visit` has to see. It
  /// needs nothing but the plan, so another thread can do it.
  static Tree::Findings walk(const Plan& plan, bool with_dependencies = false);
  /// Where a walk keeps its listings for the next one.
  static sys::Path index_directory(const Plan& plan);
  /// Visits what a walk has found. Returns the directories that hold a guarded or secret file.
  std::vector<sys::Path> absorb(const Tree::Findings& findings);

  /// From now on it follows only the links and settings for which `test` holds, if there is one.
  void follow_only(std::function<bool(const sys::Path&)> test) { follows_ = std::move(test); }

  /// Looks at a directory and its entries. True if it holds a guarded or secret file.
  bool visit(const sys::Path& directory);
  /// The same, and then those below it whose places say more than their names.
  bool visit_deeply(const sys::Path& directory);
  /// Looks at one file or link again. True if it is guarded or secret.
  bool examine(const sys::Path& path, const Place& place, unsigned char type);

  /// For a handler whose exception has cut a look short, which may have left a file unguarded.
  void note_failure() { failure_ = std::current_exception(); }
  void throw_if_failed() const;

  /// Whether an entry of this name can change what its directory is.
  static bool shapes_directory(std::string_view name);
  /// What git asks of a repository (`is_git_directory` in its setup.c). The directory that a
  /// `commondir` names needs no HEAD, and git takes its settings and hooks all the same.
  template <typename Has>
  static bool has_git_layout(const Has& has) {
    return (has("objects") && has("refs")) || (has("HEAD") && has("commondir"));
  }
  /// Whether git would take `directory` for a repository once it also has the entry `added`.
  static bool is_git_directory(int directory, std::string_view added = {});

  /// The marks that the files below `directory` have led to, each with whether it would move along.
  std::vector<std::pair<sys::Path, bool>> leads_from(const sys::Path& directory) const;
  /// `StrayLinks::pins_of` all the links that it has seen.
  const std::set<sys::Path>& pins() const { return pins_; }

 private:
  /// A git directory, with the place where its hooks run.
  using Checkout = std::pair<sys::Path, sys::Path>;

  /// Marks where `named` leads from `base`, and the way there. `source` is the file that says so.
  sys::Path reach(const sys::Path& source, const sys::Path& base, std::string_view named,
                  const Place& meaning);
  bool visit(const sys::Path& directory, bool deeply);
  sys::Path pointer_target(std::string_view content, const sys::Path& base) const;
  void look_for_key(const sys::Path& path);
  void mark_layout(const sys::Path& directory, const Place& place,
                   const std::set<std::string, std::less<>>& names);
  void add_checkout(const Checkout& checkout);
  void read_config(const sys::Path& file, const Checkout& checkout, int depth);
  void add_hooks(const sys::Path& source, const sys::Path& work_tree, std::string_view named);

  const Plan& plan_;
  Rules& rules_;
  Secrets* secrets_;
  const Disk& disk_;
  std::function<bool(const sys::Path&)> follows_;
  std::map<sys::Path, std::set<Checkout>> readers_;  ///< Of each file of settings.
  std::map<sys::Path, std::set<std::pair<sys::Path, bool>>> leads_;
  std::set<sys::Path> pins_;
  std::exception_ptr failure_;
};

}  // namespace devbox::workspace
