#include "sys/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <vector>

#include "sys/error.hpp"

namespace devbox::sys {
namespace {

std::vector<std::string> names_in(int directory) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(
      ::fdopendir(open_at(directory, ".", O_RDONLY | O_DIRECTORY, Links::refuse).release()),
      ::closedir);
  while (const dirent* entry = stream ? ::readdir(stream.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

/// Calls `enter` for each entry, and `leave` once all below it is done. It climbs back by `..`, so
/// it holds one descriptor at any depth.
template <typename Enter, typename Leave>
void walk(int start, const Path& path, const Enter& enter, const Leave& leave) {
  Descriptor at = open_at(start, path.has_parent_path() ? path.parent_path() : ".",
                          O_PATH | O_DIRECTORY, Links::refuse);
  std::vector<std::vector<std::string>> levels{{path.filename()}};
  while (at && !(levels.size() == 1 && levels.back().empty())) {
    if (levels.back().empty()) {
      levels.pop_back();
      at = open_at(at.get(), "..", O_PATH | O_DIRECTORY, Links::refuse);
      leave(at.get(), levels.back().back(), true);
      levels.back().pop_back();
      continue;
    }
    const std::string& name = levels.back().back();
    struct stat status{};
    if (::fstatat(at.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
      enter(at.get(), name, status);
      const bool directory = S_ISDIR(status.st_mode);
      if (directory && ::faccessat(at.get(), name.c_str(), R_OK | X_OK, 0) == 0) {
        at = open_at(at.get(), name, O_PATH | O_DIRECTORY, Links::refuse);
        levels.push_back(names_in(at.get()));
        continue;
      }
      leave(at.get(), name, directory);
    }
    levels.back().pop_back();
  }
}

}  // namespace

Descriptor open_in_root(int root, const Path& path, int flags) {
  const int always = (flags & O_PATH) != 0 ? O_CLOEXEC : O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  const open_how how{.flags = static_cast<unsigned>(flags | always), .resolve = RESOLVE_IN_ROOT};
  for (;;) {
    const long file = ::syscall(SYS_openat2, root, path.c_str(), &how, sizeof how);
    // Any rename on the machine makes the kernel doubt a `..` on the way.
    if (file >= 0 || errno != EAGAIN) return Descriptor(static_cast<int>(file));
  }
}

void visit_tree(const Path& path,
                const std::function<void(int, const std::string&, const struct stat&)>& visit) {
  walk(AT_FDCWD, path, visit, [](int, const std::string&, bool) {});
}

std::uint64_t tree_bytes(const Path& path) {
  std::uint64_t bytes = 0;
  visit_tree(path, [&](int, const std::string&, const struct stat& status) {
    bytes += static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
  });
  return bytes;
}

void remove_tree(const Path& path) {
  if (!path.empty()) remove_tree(AT_FDCWD, path);
}

void remove_tree(int start, const Path& path) {
  const auto unlock = [](int parent, const std::string& name, const struct stat& status) {
    if (!S_ISDIR(status.st_mode) || (status.st_mode & S_IRWXU) == S_IRWXU) return;
    std::ignore = ::fchmodat(parent, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);
  };
  walk(start, path, unlock, [&](int parent, const std::string& name, bool directory) {
    if (::unlinkat(parent, name.c_str(), directory ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT) {
      throw_errno("cannot remove all of " + path.native());
    }
  });
}

}  // namespace devbox::sys
