#include "workspace/view/watcher.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/fanotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "sys/error.hpp"
#include "sys/message.hpp"
#include "sys/process.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::uint64_t renaming = FAN_CREATE | FAN_DELETE | FAN_MOVED_FROM | FAN_MOVED_TO;
constexpr std::uint64_t writing = FAN_MODIFY | FAN_CLOSE_WRITE;
/// Since Linux 6.5: a handle as fanotify makes it, also where none can be opened.
constexpr int at_handle_fid = 0x200;
constexpr std::size_t most_groups = 8;

std::string key_of(dev_t device, const file_handle& handle) {
  return std::string(reinterpret_cast<const char*>(&device), sizeof device)
      .append(reinterpret_cast<const char*>(handle.f_handle), handle.handle_bytes);
}

/// Other machines change these, and no event tells of it.
bool is_remote(int directory) {
  constexpr auto remote = std::to_array<std::uint32_t>(
      {NFS_SUPER_MAGIC, V9FS_MAGIC, CEPH_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
       FUSE_SUPER_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC});
  struct statfs status{};
  return ::fstatfs(directory, &status) < 0 ||
         std::ranges::count(remote, static_cast<std::uint32_t>(status.f_type)) > 0;
}

}  // namespace

Watcher::Watcher()
    : ready_(sys::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot watch the project")),
      last_stop_(sys::make_socket_pair()),
      self_(::getpid()) {}

std::string Watcher::watch(int directory, dev_t device) {
  if (!groups_.contains(device)) {
    if (groups_.size() == most_groups) return {};
    sys::Descriptor& group = groups_[device];
    if (is_remote(directory)) return {};
    group.reset(::fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME, O_RDONLY));
    epoll_event readable{.events = EPOLLIN};
    if (::epoll_ctl(ready_.get(), EPOLL_CTL_ADD, group.get(), &readable) < 0) group.reset();
  }
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> storage;
  auto& handle = *reinterpret_cast<file_handle*>(storage.data());
  const auto name = [&](int flags) {
    int mount = 0;
    handle.handle_bytes = MAX_HANDLE_SZ;
    return ::name_to_handle_at(directory, "", &handle, &mount, AT_EMPTY_PATH | flags) == 0;
  };
  constexpr std::uint64_t events = renaming | writing | FAN_ATTRIB | FAN_ONDIR | FAN_EVENT_ON_CHILD;
  const sys::Descriptor& group = groups_[device];
  const bool marked = group && (name(at_handle_fid) || name(0)) &&
                      ::fanotify_mark(group.get(), FAN_MARK_ADD, events, directory, ".") == 0;
  return marked ? key_of(device, handle) : "";
}

void Watcher::close() {
  // To close a group takes the kernel some 10 ms. One that is in flight on a socket which nobody
  // can read any more is closed by the kernel's garbage collector, and nobody waits for that.
  auto [sender, receiver] = std::move(last_stop_);
  for (const auto& [device, group] : std::exchange(groups_, {})) {
    if (group)
      std::ignore = sys::send_message(sender.get(), "+", std::array{group.get(), receiver.get()});
  }
  receiver.reset();
}

bool Watcher::drain(const std::function<void(const Event&)>& handle) {
  bool any = false;
  alignas(fanotify_event_metadata) std::array<char, 16 << 10> buffer;
  constexpr std::size_t longest_event = 1024;
  for (const auto& [device, group] : groups_) {
    // A read that leaves room has emptied the queue.
    for (ssize_t size = buffer.size(); group && size + longest_event > buffer.size();) {
      size = std::max<ssize_t>(::read(group.get(), buffer.data(), buffer.size()), 0);
      for (const char* at = buffer.data(); at < buffer.data() + size;) {
        fanotify_event_metadata event;
        std::memcpy(&event, at, sizeof event);
        const auto* info =
            reinterpret_cast<const fanotify_event_info_fid*>(at + event.metadata_len);
        at += event.event_len;
        const bool lost = (event.mask & FAN_Q_OVERFLOW) != 0;
        if (!lost && event.pid == self_) continue;
        any = true;
        if (lost) {
          handle({});
          continue;
        }
        const auto& directory = *reinterpret_cast<const file_handle*>(info->handle);
        const char* name =
            info->hdr.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME
                ? reinterpret_cast<const char*>(directory.f_handle) + directory.handle_bytes
                : ".";
        handle({key_of(device, directory), name, (event.mask & renaming) != 0,
                (event.mask & writing) != 0});
      }
    }
  }
  return any;
}

}  // namespace devbox::workspace::view
