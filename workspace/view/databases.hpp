#pragma once

#include <map>
#include <set>

#include "workspace/view/files.hpp"

namespace devbox::workspace::view {

/// Whether SQLite or LMDB may keep a shared mapping of a file with this name.
bool is_database_name(std::string_view name);

/// The processes of SQLite in WAL mode, and of LMDB, agree through shared mappings, which do not
/// cross the view. So such a file is opened natively: the host's is mounted over its name, and the
/// caller gets `ESTALE`, on which the kernel looks the path up again. A later lookup answers with
/// another node, which drops the mount, so the file can be removed as ever.
class Databases {
 public:
  /// All must outlive it.
  Databases(Nodes& nodes, Resolver& resolver, Files& files, bool for_vm)
      : nodes_(nodes), resolver_(resolver), files_(files), for_vm_(for_vm) {}

  /// Each request shows that its thread is past any earlier open.
  void note_request(pid_t thread, bool is_lookup);
  /// For a lookup of such a name. The caller cannot be sent back twice, so a file that it is about
  /// to make is made here.
  fuse_entry_out look_up(Node& parent, std::string_view name, pid_t thread);
  void note_removal(Node& parent, std::string_view name);

  struct Wanted {
    sys::Path path;
    ino_t inode;
  };
  /// The file to mount before the open of `node` is answered with `ESTALE`, if any.
  std::optional<Wanted> intercept(Node& node, int flags, pid_t thread);

 private:
  using Clock = std::chrono::steady_clock;
  struct Retry {
    sys::Path path;
    Clock::time_point until;
    bool looked_up = false;
  };

  bool is_expected(const Entry& entry);
  bool is_awaited(const sys::Path& path);

  Nodes& nodes_;
  Resolver& resolver_;
  Files& files_;
  const bool for_vm_;
  std::set<std::uint64_t> kept_;  ///< The keys of the files whose old content undo has.
  std::map<pid_t, Retry> retries_;
  std::map<std::uint64_t, sys::Path> mounted_;  ///< By node, also once it has lost its name.
  std::set<sys::Path> made_;                    ///< At a lookup, and not opened since.
  sys::Path unwanted_;                          ///< The last of those that was removed.
};

}  // namespace devbox::workspace::view
