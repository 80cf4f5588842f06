#include "sandbox/guard/snapshot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "config/limits.hpp"
#include "config/locations.hpp"
#include "sys/error.hpp"
#include "sys/shortage.hpp"

namespace devbox::sandbox {
namespace {

using sys::Descriptor;
using sys::Links;
using sys::Path;

Descriptor open_place(const Path& path) {
  Descriptor place = sys::open_at(AT_FDCWD, path, O_PATH | O_NOFOLLOW, Links::refuse);
  if (!place) sys::throw_if_shortage(errno, path.native());
  return place;
}

Snapshot describe(int place) {
  struct statx status{};
  if (place < 0 ||
      ::statx(place, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0) {
    return {};
  }
  return {.mode = status.stx_mode,
          .identity = fmt::format("{} {}.{}", status.stx_ino, status.stx_btime.tv_sec,
                                  status.stx_btime.tv_nsec),
          .inode = status.stx_ino,
          .has_other_names = S_ISREG(status.stx_mode) && status.stx_nlink > 1,
          .changed = since_epoch({status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec}),
          .born = since_epoch({status.stx_btime.tv_sec, status.stx_btime.tv_nsec}),
          .size = status.stx_size};
}

Descriptor make_parents(const Path& path) {
  const Path parent = path.parent_path();
  Descriptor opened = sys::open_at(AT_FDCWD, parent, O_PATH | O_DIRECTORY, Links::refuse);
  if (opened || errno != ENOENT) return opened;
  ::mkdirat(make_parents(parent).get(), parent.filename().c_str(), 0755);
  return sys::open_at(AT_FDCWD, parent, O_PATH | O_DIRECTORY, Links::refuse);
}

}  // namespace

Snapshot Snapshot::glance(const Path& path) { return describe(open_place(path).get()); }

Snapshot Snapshot::of(const Path& path) {
  const Descriptor place = open_place(path);
  Snapshot result = describe(place.get());
  if (result.is_link()) {
    std::array<char, PATH_MAX> text{};
    if (::readlinkat(place.get(), "", text.data(), text.size() - 1) > 0) {
      result.content = text.data();
    }
  } else if (result.is_file()) {
    const Descriptor file = sys::open_at(AT_FDCWD, fmt::format("/proc/self/fd/{}", place.get()),
                                         O_RDONLY, Links::follow);
    if (!file) sys::throw_if_shortage(errno, path.native());
    auto content = sys::read_all(file.get(), config::limits::guarded_file_bytes);
    result.whole = content.has_value();
    result.content = content ? std::move(*content)
                             : fmt::format("{} {}", result.identity, result.changed.count());
  }
  return result;
}

bool Snapshot::reads_as(const Snapshot& other) const {
  constexpr mode_t telling = S_IFMT | S_IXUSR;
  return (mode & telling) == (other.mode & telling) && whole == other.whole &&
         content == other.content;
}

void restore(const Path& path, const Snapshot& snapshot) {
  const Descriptor parent = make_parents(path);
  if (snapshot.is_file()) {
    sys::replace_file(path, snapshot.content, snapshot.mode & ACCESSPERMS, Links::refuse);
  } else if (snapshot.is_link()) {
    sys::checked(::symlinkat(snapshot.content.c_str(), parent.get(), path.filename().c_str()),
                 "cannot write " + path.native());
  }
}

void overwrite(const Path& path, std::string_view content, mode_t mode) {
  const Descriptor file = sys::open_at(AT_FDCWD, path, O_WRONLY, Links::refuse);
  struct stat status{};
  // With another name, it could be any file of the user's.
  if (!file || ::fstat(file.get(), &status) < 0 || status.st_nlink > 1 ||
      ::ftruncate(file.get(), 0) < 0 || ::fchmod(file.get(), mode & ACCESSPERMS) < 0 ||
      !sys::write_all(file.get(), content)) {
    sys::throw_errno("cannot write " + path.native());
  }
}

bool has_writers(const Path& path) {
  // The kernel grants no read lease on such a file (fcntl(2)). Closing gives the lease back.
  const Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, Links::refuse);
  if (!file) sys::throw_if_shortage(errno, path.native());
  return file && ::fcntl(file.get(), F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

std::string read_own_file(const Path& path) {
  return sys::read_file(path, SSIZE_MAX, Links::follow).value_or("");
}

void write_own_file(const Path& path, std::string_view content) {
  const Path draft = path.parent_path() / fmt::format(".{}.tmp", config::new_run_id());
  const Descriptor file =
      sys::open_at(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_TRUNC, Links::follow, 0600);
  if (!file || !sys::write_all(file.get(), content) || ::rename(draft.c_str(), path.c_str()) < 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
    sys::throw_errno("cannot write " + path.native());
  }
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::chrono::nanoseconds time_now() { return std::chrono::system_clock::now().time_since_epoch(); }

}  // namespace devbox::sandbox
