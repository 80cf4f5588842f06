#include "proxy/credentials/login/directory_locks.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "sys/error.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr std::time_t stale_seconds = 60;

bool make(const sys::Path& path) {
  if (::mkdir(path.c_str(), 0777) == 0) return true;
  if (errno != EEXIST) sys::throw_errno("cannot take the lock " + path.native());
  return false;
}

bool remove_if_stale(const sys::Path& path) {
  struct stat status{};
  // One from the future was made before the clock was set back. Its holder would renew it.
  return ::lstat(path.c_str(), &status) == 0 &&
         std::abs(std::time(nullptr) - status.st_mtime) > stale_seconds &&
         ::rmdir(path.c_str()) == 0;
}

}  // namespace

bool DirectoryLocks::try_take() {
  for (; held_ < paths_.size(); ++held_) {
    const sys::Path& path = paths_[held_];
    if (make(path) || (remove_if_stale(path) && make(path))) continue;
    release();
    return false;
  }
  return true;
}

void DirectoryLocks::renew() const {
  for (std::size_t i = 0; i < held_; ++i) ::utimensat(AT_FDCWD, paths_[i].c_str(), nullptr, 0);
}

void DirectoryLocks::release() {
  while (held_ > 0) ::rmdir(paths_[--held_].c_str());
}

}  // namespace devbox::proxy::credentials
