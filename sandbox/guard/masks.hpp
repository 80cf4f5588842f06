#pragma once

#include <map>
#include <set>
#include <unordered_set>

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
  /// Decides what to mask, and with what.
  void choose(const std::set<sys::Path>& found);
  void apply();

  /// The files and directories that are masked, with the plan's own covers over host files.
  std::vector<sys::Path> paths() const;
  /// Those whose content the sandbox must not know.
  std::vector<sys::Path> secrets() const;
  bool holds(const sys::Path& path) const { return masks_.contains(path); }
  /// Whether `yield` could succeed for any.
  bool may_yield() const;

  /// Something has appeared at `path`. Masks it if it replaces a masked file, or is a draft of one.
  void notice(const sys::Path& path);
  /// git is about to replace `path`. Lets it, if the file holds nothing but what is committed.
  void yield(const sys::Path& path);
  /// Reports the masks that fell off too late to be put back.
  void finish();

 private:
  struct Mask {
    std::string content;
    Snapshot original;  ///< Without its content.
    sys::Path first_path;
    bool tracked = false;
    bool secret = true;
    bool planned = false;  ///< The file plan mounts it.
  };

  void consider(const sys::Path& path);
  void add(const sys::Path& path, const sys::Path& first_path);
  void add_directory(const sys::Path& path, const sys::Path& first_path);
  void use_committed_content();
  void put(const sys::Path& path, const Mask& mask);
  void report_exposure(const sys::Path& path, const Mask& mask);
  void announce();
  void remember();

  Site& site_;
  PathGlobs hide_;
  PathGlobs reveal_;
  std::map<sys::Path, Mask> masks_;
  /// What earlier runs masked, by identity, so that no rename unmasks a file.
  std::map<std::string, sys::Path> remembered_;
  std::unordered_set<ino_t> inodes_;
};

}  // namespace devbox::sandbox
