#include "audit/log_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "audit/file_access.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t backlog_bytes = 1 << 20;

}  // namespace

LogFile::LogFile(const sys::Path& path, const Event& first) {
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
  if (first.kind == events::start) {
    sys::open_at(AT_FDCWD, unclosed_marker(path), O_WRONLY | O_CREAT, sys::Links::follow, 0600);
  }
  JsonObject header(pending_);
  add_event_members(header.number("devbox_log", format_version).text("event", first.kind), first);
  header.close_line();
  if (!flush()) sys::throw_errno("cannot write the log in " + path.parent_path().native());
}

LogFile::~LogFile() {
  // Closing would not unlock while a forked child still has the descriptor.
  const struct flock lock{.l_type = F_UNLCK};
  ::fcntl(file_.get(), F_OFD_SETLK, &lock);
}

void LogFile::chain_pending() {
  std::string_view lines = pending_;
  for (std::size_t end = 0; (end = lines.find('\n')) != lines.npos; lines.remove_prefix(end + 1)) {
    const std::size_t before = chained_.size();
    chain_.append(chained_, lines.substr(0, end));
    if (!lines.starts_with(file_line_start)) size_ += chained_.size() - before;
  }
  pending_.clear();
}

bool LogFile::write_chained() {
  std::size_t written = 0;
  while (written < chained_.size()) {
    const ssize_t size = ::write(file_.get(), chained_.data() + written, chained_.size() - written);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    written += static_cast<std::size_t>(size);
  }
  chained_.erase(0, written);
  return chained_.empty();
}

bool LogFile::flush() {
  if (!write_chained() && chained_.size() > backlog_bytes) {
    // A line that is dropped never enters the chain.
    lost_ += static_cast<std::uint64_t>(std::ranges::count(pending_, '\n'));
    pending_.clear();
    return false;
  }
  chain_pending();
  if (!write_chained()) return false;
  if (lost_ > 0) {
    JsonObject(pending_).number("lost", std::exchange(lost_, 0)).close_line();
    chain_pending();
    write_chained();
  }
  return true;
}

bool is_being_written(int fd) {
  struct flock lock{.l_type = F_RDLCK};
  return ::fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

sys::Path unclosed_marker(sys::Path log) { return log.replace_extension(".unclosed"); }

std::string close_log(const sys::Path& log, const Event& end) {
  const std::string action = "cannot close the log " + log.native();
  const sys::Descriptor file = sys::open_at(AT_FDCWD, log, O_RDWR | O_APPEND, sys::Links::follow);
  const off_t size = sys::checked(file ? ::lseek(file.get(), 0, SEEK_END) : -1, action);
  std::string last(static_cast<std::size_t>(std::min<off_t>(size, 80)), '\0');
  sys::checked(::pread(file.get(), last.data(), last.size(), size - std::ssize(last)), action);
  auto chain = last.ends_with('\n') ? Chain::after({last.data(), last.size() - 1}) : std::nullopt;
  if (!chain) throw sys::Error(action + ": its last line is torn");

  std::string object;
  JsonObject members(object);
  add_event_members(members.text("event", end.kind), end);
  members.close();
  std::string line;
  chain->append(line, object);
  if (!sys::write_all(file.get(), line)) sys::throw_errno(action);
  ::unlink(unclosed_marker(log).c_str());
  return chain->head();
}

}  // namespace devbox::audit
