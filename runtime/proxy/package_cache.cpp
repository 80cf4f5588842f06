#include "runtime/proxy/package_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "config/limits.hpp"
#include "sys/digest.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/gate/status.hpp"

namespace devbox::runtime {
namespace {

using sys::Descriptor;
using sys::Path;

/// Has the total of the other files, and is the lock for changing it.
constexpr const char* total_name = "size";

std::uint64_t bytes_on_disk(const struct stat& status) {
  return std::max<std::uint64_t>(status.st_blocks * S_BLKSIZE, status.st_size);
}

/// The log and the held changes share the disk, and matter more.
std::uint64_t room_for(const Descriptor& file) {
  struct statvfs disk{};
  const std::uint64_t free = ::fstatvfs(file.get(), &disk) == 0 ? disk.f_bavail * disk.f_frsize : 0;
  return free - std::min<std::uint64_t>(free, config::limits::package_cache_free_bytes);
}

}  // namespace

Path PackageCache::path_of(const std::string& url) const {
  return directory_ / sys::sha256_hex(url);
}

proxy::cache::File PackageCache::open(const std::string& url, bool may_add) const {
  if (most_bytes_ == 0) return {};
  if (Descriptor file = sys::open_at(AT_FDCWD, path_of(url), O_RDONLY, sys::Links::follow)) {
    ::futimens(file.get(), nullptr);
    return {std::move(file), true};
  }
  if (!may_add) return {};
  ::mkdir(directory_.c_str(), 0700);
  Descriptor draft(::open(directory_.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600));
  const std::uint64_t room = draft ? std::min(room_for(draft), largest_file()) : 0;
  if (room == 0) return {};
  return {std::move(draft), false, room};
}

void PackageCache::keep(const std::string& url, const Descriptor& file) const {
  struct stat status{};
  if (most_bytes_ == 0 || ::fstat(file.get(), &status) < 0 || status.st_nlink != 0) return;
  const Descriptor counter =
      sys::open_at(AT_FDCWD, directory_ / total_name, O_RDWR | O_CREAT, sys::Links::follow, 0600);
  // A suspended run may have the lock, and must not hold up this one.
  for (int tries = 0; ::flock(counter.get(), LOCK_EX | LOCK_NB) < 0; ++tries) {
    if (errno != EWOULDBLOCK || tries == 20) return;
    ::usleep(500);
  }
  std::uint64_t total = 0;
  if (::pread(counter.get(), &total, sizeof total, 0) != sizeof total ||
      total + bytes_on_disk(status) > most_bytes_) {
    total = trim();
  }
  // Counted first: a total that is too high is put right by the next trim.
  total += bytes_on_disk(status);
  if (::pwrite(counter.get(), &total, sizeof total, 0) != sizeof total) return;
  std::ignore = ::linkat(AT_FDCWD, workspace::descriptor_path(file.get()).c_str(), AT_FDCWD,
                         path_of(url).c_str(), AT_SYMLINK_FOLLOW);
}

void PackageCache::drop(const std::string& url) const {
  if (most_bytes_ > 0) ::unlink(path_of(url).c_str());
}

std::uint64_t PackageCache::trim() const {
  std::vector<std::tuple<std::chrono::nanoseconds, std::uint64_t, Path>> files;
  std::uint64_t total = 0;
  for (Path& path : sys::children_of(directory_)) {
    struct stat status{};
    if (path.filename() == total_name || ::stat(path.c_str(), &status) < 0) continue;
    total += bytes_on_disk(status);
    files.emplace_back(workspace::since_epoch(status.st_mtim), bytes_on_disk(status),
                       std::move(path));
  }
  std::ranges::sort(files);
  for (const auto& [used, size, path] : files) {
    if (total <= most_bytes_ - largest_file()) break;
    if (::unlink(path.c_str()) == 0) total -= size;
  }
  return total;
}

}  // namespace devbox::runtime
