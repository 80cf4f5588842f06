#include "audit/log_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "audit/json_text.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t backlog_bytes = 1 << 20;

}  // namespace

LogFile::LogFile(const sys::Path& path) {
  sys::make_private_directories(path.parent_path());
  file_ = sys::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, sys::Links::follow,
                       0600);
  if (!file_) {
    sys::throw_errno("cannot create the log " + path.native(),
                     "set XDG_STATE_HOME to a directory you can write");
  }
  // The lock only tells readers that the run lives, so a file system without locks is no failure.
  const struct flock lock{.l_type = F_WRLCK};
  ::fcntl(file_.get(), F_OFD_SETLK, &lock);
}

LogFile::~LogFile() {
  // Closing would not unlock while a forked child still has the descriptor.
  const struct flock lock{.l_type = F_UNLCK};
  ::fcntl(file_.get(), F_OFD_SETLK, &lock);
}

bool LogFile::write_pending() {
  std::size_t written = 0;
  while (written < pending_.size()) {
    const ssize_t size = ::write(file_.get(), pending_.data() + written, pending_.size() - written);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    written += static_cast<std::size_t>(size);
  }
  pending_.erase(0, written);
  return pending_.empty();
}

bool LogFile::flush() {
  if (!write_pending()) {
    const std::size_t last_kept = pending_.find('\n', backlog_bytes);
    if (last_kept == std::string::npos) return false;
    lost_ += static_cast<std::uint64_t>(
        std::ranges::count(std::string_view(pending_).substr(last_kept + 1), '\n'));
    pending_.resize(last_kept + 1);
    return false;
  }
  if (lost_ > 0) {
    JsonObject(pending_).number("lost", std::exchange(lost_, 0)).close_line();
    write_pending();
  }
  return true;
}

bool is_being_written(int fd) {
  struct flock lock{.l_type = F_RDLCK};
  return ::fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace devbox::audit
