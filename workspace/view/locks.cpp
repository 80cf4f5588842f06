#include "workspace/view/locks.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workspace/view/nodes.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::uint64_t to_the_end = INT64_MAX;

struct flock range_of(const fuse_file_lock& lock) {
  return {.l_type = static_cast<short>(lock.type),
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(lock.start),
          .l_len = lock.end == to_the_end ? 0 : static_cast<off_t>(lock.end - lock.start + 1)};
}

bool has_ended(pid_t process) {
  const sys::Descriptor watched(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  pollfd end{watched.get(), POLLIN};
  return watched ? ::poll(&end, 1, 0) > 0 : errno == ESRCH;
}

}  // namespace

bool Locks::set(Handle& handle, const fuse_lk_in& request, bool may_write,
                const std::function<LockKind()>& kind) {
  const std::uint32_t type = request.lk.type;
  if ((request.lk_flags & FUSE_LK_FLOCK) != 0) {
    const int operation = type == F_RDLCK ? LOCK_SH : type == F_WRLCK ? LOCK_EX : LOCK_UN;
    if (::flock(handle.file.get(), operation | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail(errno);
    return false;
  }
  auto owner = owners_.find({handle.node.id, request.owner});
  if (owner == owners_.end()) {
    if (type == F_UNLCK) return true;
    const LockKind own_kind = handle.flushes ? LockKind::process : kind();
    if (own_kind == LockKind::not_known_yet)
      throw Postponed{std::chrono::steady_clock::now() + std::chrono::microseconds(50)};
    // The owner may go on through another descriptor, with other access.
    const std::string path = descriptor_path(handle.file.get());
    sys::Descriptor file(may_write ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1);
    if (!file)
      file.reset(must(::open(path.c_str(), (handle.reads ? O_RDONLY : O_WRONLY) | O_CLOEXEC)));
    owner = owners_
                .emplace(std::pair(handle.node.id, request.owner),
                         Owner{std::move(file), &handle, static_cast<pid_t>(request.lk.pid),
                               own_kind == LockKind::description})
                .first;
  }
  const struct flock range = range_of(request.lk);
  if (::fcntl(owner->second.file.get(), F_OFD_SETLK, &range) == 0) {
    if (type != F_UNLCK) owner->second.handle = &handle;
    return true;
  }
  if (errno != EAGAIN && errno != EACCES) fail(errno);
  return drop_dead_owners(handle.node) && set(handle, request, may_write, kind);
}

fuse_file_lock Locks::test(Handle& handle, const fuse_lk_in& request) {
  drop_dead_owners(handle.node);
  const auto own = owners_.find({handle.node.id, request.owner});
  struct flock range = range_of(request.lk);
  must(::fcntl((own != owners_.end() ? own->second.file : handle.file).get(), F_OFD_GETLK, &range));
  for (auto at = owners_.lower_bound({handle.node.id, 0});
       range.l_pid < 0 && at != owners_.end() && at->first.first == handle.node.id; ++at) {
    if (at != own) range.l_pid = at->second.process;
  }
  return {
      static_cast<std::uint64_t>(range.l_start),
      range.l_len == 0 ? to_the_end : static_cast<std::uint64_t>(range.l_start + range.l_len - 1),
      static_cast<std::uint32_t>(range.l_type),
      static_cast<std::uint32_t>(std::max(range.l_pid, 0))};
}

/// To spare a request, the kernel tells of a close only for some handles. So a process can end with
/// a lock that it took through a descriptor which its parent still has.
bool Locks::drop_dead_owners(const Node& node) {
  bool any = false;
  for (auto at = owners_.lower_bound({node.id, 0});
       at != owners_.end() && at->first.first == node.id;) {
    const Owner& owner = at->second;
    const bool dead = !owner.handle->flushes && !owner.outlives_process && has_ended(owner.process);
    at = dead ? owners_.erase(at) : std::next(at);
    any = any || dead;
  }
  return any;
}

void Locks::drop_owner(const Node& node, std::uint64_t owner) { owners_.erase({node.id, owner}); }

void Locks::drop_taken_through(const Handle& handle) {
  const std::uint64_t node = handle.node.id;
  for (auto at = owners_.lower_bound({node, 0}); at != owners_.end() && at->first.first == node;)
    at = at->second.handle == &handle ? owners_.erase(at) : std::next(at);
}

}  // namespace devbox::workspace::view
