#include "workspace/gate/snapshot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <memory>

#include "config/limits.hpp"
#include "config/locations.hpp"
#include "sys/error.hpp"
#include "sys/shortage.hpp"

namespace devbox::workspace {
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
          .identity = identity_of(status),
          .inode = status.stx_ino,
          .has_other_names = S_ISREG(status.stx_mode) && status.stx_nlink > 1,
          .modified = since_epoch({status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}),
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

bool write_draft(int directory, const char* name, const Snapshot& wanted) {
  if (wanted.is_link()) return ::symlinkat(wanted.content.c_str(), directory, name) == 0;
  const Descriptor file =
      sys::open_at(directory, name, O_WRONLY | O_CREAT | O_EXCL, Links::refuse, 0600);
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, as_timespec(wanted.modified)}};
  return file && sys::write_all(file.get(), wanted.content) &&
         ::fchmod(file.get(), wanted.mode & ACCESSPERMS) == 0 &&
         (wanted.modified.count() == 0 || ::futimens(file.get(), times.data()) == 0);
}

bool swap_in(int directory, const Path& draft, const Path& path, const Snapshot& found) {
  const auto move = [&](unsigned flags) {
    return ::renameat2(directory, draft.filename().c_str(), directory, path.filename().c_str(),
                       flags) == 0;
  };
  if (Snapshot::glance(path).stamp() != found.stamp()) return false;
  if (move(found.exists() ? RENAME_EXCHANGE : RENAME_NOREPLACE)) {
    // A save that came after the look above is under the draft's name now, and goes back.
    return !found.exists() || Snapshot::glance(draft).stamp() == found.stamp() ||
           !move(RENAME_EXCHANGE);
  }
  if (errno == EEXIST || errno == ENOENT) return false;
  // NFS takes no flags.
  if (errno != EINVAL || !move(0)) sys::throw_errno("cannot write " + path.native());
  return true;
}

}  // namespace

Snapshot Snapshot::glance(const Path& path) { return describe(open_place(path).get()); }

Snapshot Snapshot::of(const Path& path, std::size_t limit) {
  const Descriptor place = open_place(path);
  Snapshot result = describe(place.get());
  if (result.is_link()) {
    std::array<char, PATH_MAX> text{};
    if (::readlinkat(place.get(), "", text.data(), text.size() - 1) > 0) {
      result.content = text.data();
    }
  } else if (result.is_file()) {
    const Descriptor file = sys::open_at(
        AT_FDCWD, fmt::format("/proc/thread-self/fd/{}", place.get()), O_RDONLY, Links::follow);
    if (!file) sys::throw_if_shortage(errno, path.native());
    auto content = result.size > limit ? std::nullopt : sys::read_all(file.get(), limit);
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

std::string Snapshot::stamp() const {
  if (!exists() || is_directory()) return exists() ? "directory" : "";
  return fmt::format("{} {:o} {} {}", identity, mode, size, modified.count());
}

std::string identity_of(const struct statx& status) {
  return fmt::format("{} {}.{}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

bool replace(const Path& path, const Snapshot& found, const Snapshot& wanted) {
  const std::string action = "cannot write " + path.native();
  if (!wanted.exists() || found.is_directory()) {
    if (Snapshot::glance(path).stamp() != found.stamp()) return false;
    if (!found.exists()) return true;
    if (::unlinkat(open_place(path.parent_path()).get(), path.filename().c_str(),
                   found.is_directory() ? AT_REMOVEDIR : 0) < 0) {
      if (errno == ENOTEMPTY || errno == ENOENT) return false;
      sys::throw_errno(action);
    }
    return !wanted.exists() || replace(path, {}, wanted);
  }
  const Descriptor parent = make_parents(path);
  const std::string draft = fmt::format(".devbox-{}.tmp", config::new_run_id());
  const auto remove_draft = [&](const void*) { ::unlinkat(parent.get(), draft.c_str(), 0); };
  const std::unique_ptr<const void, decltype(remove_draft)> cleanup(&draft, remove_draft);
  if (!parent || !write_draft(parent.get(), draft.c_str(), wanted)) sys::throw_errno(action);
  return swap_in(parent.get(), path.parent_path() / draft, path, found);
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

timespec as_timespec(std::chrono::nanoseconds time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {seconds.count(), (time - seconds).count()};
}

std::chrono::nanoseconds time_now() { return std::chrono::system_clock::now().time_since_epoch(); }

}  // namespace devbox::workspace
