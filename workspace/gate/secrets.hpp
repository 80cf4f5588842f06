#pragma once

#include <memory>
#include <set>
#include <unordered_set>

#include "workspace/gate/history.hpp"
#include "workspace/gate/journal.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {

/// Decides what the sandbox may know of each file whose class is secret.
class Secrets {
 public:
  /// All must outlive it.
  Secrets(const Plan& plan, const Rules& rules, History& history, const Services& services);

  /// A file is judged by the very bytes that are then shown, so no save can come between.
  struct Sight {
    enum class Kind {
      open,       ///< The sandbox could know it anyway, or it holds no secret.
      kept,       ///< It reads as it is, but is the user's.
      committed,  ///< It reads as git has it.
      stand_in,
    };
    Kind kind;
    std::shared_ptr<const std::string> text;
    std::vector<std::string> keys;  ///< Those with stand-ins.
  };
  /// For the regular file `host`, whose content is not needed.
  Sight show(const sys::Path& path, const Place& place, const Snapshot& host);

  /// Takes note of a file that the host has at `path`: it stays masked wherever it goes, and the
  /// leak guard learns its values.
  void discover(const sys::Path& path, const Place& place);
  /// A sandbox has written all of `file`, which is at `path` now.
  void note_made(const sys::Path& path, const Place& place, const Snapshot& file);

  /// Whether `refine` may have anything to say of a file with this number.
  bool may_know(ino_t inode) const { return inodes_.contains(inode); }
  std::size_t known_files() const { return inodes_.size(); }
  /// Adds to `place` the class that this very file has under another name, or had.
  void refine(Place& place, const std::string& identity) const;
  /// Gives every name of a file the class of `path`, for this run.
  void share_class(const Snapshot& file, const sys::Path& path);

  /// The format of the secret that `head` starts, if a file with an ordinary name in `directory`
  /// starts as a masked file beside it does: with one of its secrets, or if `is_new` of its keys.
  Secret recognise(const sys::Path& directory, std::string_view head, bool is_new) const;
  /// No private key is longer.
  static constexpr std::size_t key_bytes = 32 << 10;
  /// Has `refine` give the file that format for this run.
  void adopt(const std::string& identity, Secret format);

  /// The discovered files that read otherwise inside, with their masked keys. Some may be gone.
  const std::map<sys::Path, std::vector<std::string>>& concealed() const { return concealed_; }
  /// Changes with `concealed`.
  std::size_t version() const { return version_; }

 private:
  struct Cached {
    std::string stamp;
    Sight sight;
  };

  bool is_made(const sys::Path& path, const Snapshot& file) const;
  Snapshot read(const sys::Path& path, const Place& place, bool all) const;
  Sight judge(const sys::Path& path, const Place& place);
  void remember(const sys::Path& path, const Snapshot& file);

  const Rules& rules_;
  History& history_;
  const Services& services_;
  Journal masked_;  ///< The path that each identity had when it was first masked.
  Journal made_;    ///< The digest that a sandbox left in each identity, or at each path.
  std::unordered_set<ino_t> inodes_;
  std::map<std::string, Secret> adopted_;
  std::map<sys::Path, std::vector<std::string>> concealed_;
  std::map<sys::Path, std::string> discovered_;  ///< The stamp of each.
  std::size_t version_ = 0;
  std::map<sys::Path, Cached> cache_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace devbox::workspace
