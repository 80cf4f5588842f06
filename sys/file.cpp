#include "sys/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <utility>

#include "sys/error.hpp"

namespace devbox::sys {

Descriptor open_at(int directory, const Path& path, int flags, Links links, mode_t mode) {
  // openat2 rejects flags that mean nothing beside O_PATH.
  const int always = (flags & O_PATH) != 0 ? O_CLOEXEC : O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  open_how how{};
  how.flags = static_cast<unsigned>(flags | always);
  how.mode = mode;
  how.resolve = links == Links::refuse ? RESOLVE_NO_SYMLINKS : 0;
  return Descriptor(
      static_cast<int>(::syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how)));
}

std::optional<std::string> read_file(const Path& path, std::size_t limit, Links links) {
  const Descriptor file = open_at(AT_FDCWD, path, O_RDONLY, links);
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!file && errno == ELOOP && links == Links::refuse) {
    throw Error(fmt::format("{} is reached through a symbolic link", path.native()),
                "replace the link with what it points to");
  }
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) < 0) throw_errno("cannot open " + path.native());
  if (!S_ISREG(status.st_mode)) {
    throw Error(path.native() + " is not a regular file", "remove it or put a file in its place");
  }
  const bool too_large = std::cmp_greater(status.st_size, limit);
  auto content = too_large ? std::nullopt : read_all(file.get(), limit);
  if (too_large || (!content && errno == EFBIG)) {
    throw Error(fmt::format("{} is larger than the limit of {} bytes", path.native(), limit),
                "make it smaller");
  }
  if (!content) throw_errno("cannot read " + path.native());
  return content;
}

void replace_file(const Path& path, std::string_view content, mode_t mode, Links links) {
  const auto write = [&](int fd) {
    if (!write_all(fd, content)) throw_errno("cannot write " + path.native());
  };
  replace_file(path, write, mode, links);
}

void replace_file(const Path& path, const std::function<void(int)>& write, mode_t mode,
                  Links links) {
  const std::string action = "cannot write " + path.native();
  const Descriptor parent = open_at(AT_FDCWD, path.parent_path(), O_PATH | O_DIRECTORY, links);
  if (!parent) throw_errno(action);
  const std::string draft = fmt::format(".devbox-{:08x}.tmp", std::random_device{}());
  // Until it is whole the draft has no name, so a killed process leaves none behind. Naming it
  // takes /proc, and some file systems, such as NFS, have no nameless files (open(2)).
  Descriptor file = open_at(parent.get(), ".", O_WRONLY | O_TMPFILE, Links::refuse, 0600);
  const std::string handle = fmt::format("/proc/thread-self/fd/{}", file.get());
  const bool nameless = ::access(handle.c_str(), F_OK) == 0;
  if (!nameless)
    file = open_at(parent.get(), draft, O_WRONLY | O_CREAT | O_EXCL, Links::refuse, 0600);
  if (!file) throw_errno(action);
  const auto give_name = [&] {
    return ::linkat(AT_FDCWD, handle.c_str(), parent.get(), draft.c_str(), AT_SYMLINK_FOLLOW);
  };
  try {
    write(file.get());
    if (::fchmod(file.get(), mode) < 0 || ::fdatasync(file.get()) < 0 ||
        (nameless && give_name() < 0) ||
        ::renameat(parent.get(), draft.c_str(), parent.get(), path.filename().c_str()) < 0) {
      throw_errno(action);
    }
  } catch (...) {
    ::unlinkat(parent.get(), draft.c_str(), 0);
    throw;
  }
}

void make_private_directories(const Path& path) {
  const auto make = [&] { return ::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST; };
  if (make()) return;
  if (errno == ENOENT && path.has_relative_path()) {
    make_private_directories(path.parent_path());
    if (make()) return;
  }
  const bool refused = errno == EACCES || errno == EROFS;
  throw_errno("cannot create " + path.native(),
              refused ? "HOME and the XDG variables must name places that you can write" : "");
}

bool is_within(const Path& inner, const Path& outer) {
  std::string_view prefix = outer.native();
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  const std::string& path = inner.native();
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/');
}

}  // namespace devbox::sys
