#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// Mounts inside a running sandbox. Unlike bwrap it follows no link and creates nothing in the
/// host's directories: a target that is missing, or lies behind a link, is left alone. Other
/// failures throw.
class Mounter {
 public:
  /// Moves this process, which must have one thread, into the user namespace that owns the mounts
  /// of the process `inside`. It keeps seeing the host's files, except at the directory `scratch`.
  Mounter(pid_t inside, sys::Path scratch);

  /// Makes it impossible to rename or remove `directories`. Comes before any cover.
  void pin(const std::set<sys::Path>& directories);
  /// Lets a pinned directory go that has nothing left to keep in place.
  void unpin_if_empty(const sys::Path& directory);
  /// Pins again those directories above `path` that were let go or replaced since.
  void renew_pins(const sys::Path& path);
  /// Puts a view between the sandbox and the host's `directory`, whose names outlast whatever the
  /// host does to its own. Comes before all else. `mounts` are those below it, outermost first.
  void interpose(const sys::Path& directory, const sys::Path& work, bool writable,
                 const std::vector<sys::Path>& mounts);
  /// Makes that view forget the names that it is not using.
  void refresh_view() const;

  enum class Access { read, write };
  /// Shows a file with `content` at `target`. Writes go nowhere else. Returns the file.
  sys::Path cover(const sys::Path& target, std::string_view content, mode_t mode,
                  Access access = Access::read);
  void cover_directory(const sys::Path& target);
  /// Shows a link to `text` at the file `target`.
  void redirect(const sys::Path& target, const sys::Path& text);
  /// Shows the host's `source` at `target`.
  void bind(const sys::Path& source, const sys::Path& target, Access access);
  /// Makes what the sandbox sees at `target` read-only.
  void seal(const sys::Path& target);
  void uncover(const sys::Path& target);
  /// Whether the sandbox sees a mount at `target`.
  bool is_covered(const sys::Path& target) const;

  /// Whether it sees the directory of `target`, through no link, and nothing of that name in it.
  bool is_vacant(const sys::Path& target) const;
  /// The names that it sees in `directory`.
  std::set<std::string> names_in(const sys::Path& directory) const;

  /// Counts `target` as covered, for `has_touched`.
  void touch(const sys::Path& target);
  /// Whether anything with this name has ever been covered or pinned. For any thread.
  bool has_touched(std::string_view name) const;
  /// Whether one of the sandbox's processes has this name.
  bool runs(const std::string& program) const;

  /// A new directory in memory, which the sandbox sees at `target`, below its own /run. Returns
  /// the path that it has for this process.
  sys::Path share(const sys::Path& target, Access access);

 private:
  class Visit;
  struct Pin {
    std::string identity;
    sys::Path slot;  ///< Its name in `below_pins_`.
  };

  void add_pin(const sys::Path& directory, const sys::Descriptor& copied);
  void unmount(const sys::Descriptor& parent, const sys::Path& name) const;
  sys::Descriptor find(const sys::Path& target) const;
  sys::Descriptor copy_inside(const sys::Path& target) const;
  void attach(const sys::Descriptor& mount, int place, Access access) const;
  sys::Path new_name();

  sys::Path scratch_;
  sys::Descriptor inside_;
  sys::Descriptor outside_;
  sys::Descriptor root_;
  sys::Descriptor view_;
  sys::Descriptor below_pins_;  ///< A directory to which no path in the sandbox leads.
  sys::Path empty_;
  std::map<sys::Path, Pin> pinned_;
  std::size_t names_ = 0;
  mutable std::mutex touched_mutex_;
  std::set<std::string, std::less<>> touched_;
};

}  // namespace devbox::sandbox
