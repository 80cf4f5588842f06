#include "workspace/view/notifier.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "workspace/view/connection.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::size_t most_replays = 16 << 10;

/// A sanitizer takes a descriptor of this thread's own table for the process's of that number.
void close_unseen(sys::Descriptor file) { ::syscall(SYS_close, file.release()); }

}  // namespace

Notifier::Notifier(int device, sys::Descriptor root)
    : device_(sys::checked(::open("/dev/fuse", O_RDWR | O_CLOEXEC), "cannot open /dev/fuse")),
      root_(std::move(root)),
      completed_(sys::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {
  auto number = static_cast<std::uint32_t>(device);
  sys::checked(::ioctl(device_.get(), FUSE_DEV_IOC_CLONE, &number), "cannot share /dev/fuse");
}

void Notifier::start() {
  std::promise<void> apart;
  const std::future<void> is_apart = apart.get_future();
  std::thread([this, apart = std::move(apart)]() mutable {
    // If the process is killed while this thread waits for a lock that a request holds, only the
    // closing of the server's /dev/fuse ends that request. So this thread must not keep it open.
    if (::unshare(CLONE_FILES) < 0) ::_exit(1);
    std::array kept{STDERR_FILENO, device_.get(), root_.get(), completed_.get()};
    std::ranges::sort(kept);
    unsigned next = 0;
    for (const unsigned fd : kept) {
      if (next < fd) ::syscall(SYS_close_range, next, fd - 1, 0);
      next = fd + 1;
    }
    ::syscall(SYS_close_range, next, ~0U, 0);
    thread_ = ::gettid();
    apart.set_value();
    run();
  }).detach();
  is_apart.wait();
}

void Notifier::add(Job job) {
  const std::lock_guard lock(mutex_);
  const bool repeats = job.node != 0 && !jobs_.empty() && jobs_.back().node == job.node &&
                       jobs_.back().name == job.name;
  if (repeats) return;
  jobs_.push_back(std::move(job));
  ++unfinished_;
  wakeup_.notify_one();
}

void Notifier::forget_name(std::uint64_t parent, std::string_view name) {
  add({parent, std::string(name)});
}

void Notifier::forget_content(std::uint64_t node) { add({node}); }

void Notifier::then(std::function<void()> action) {
  completions_.push_back(std::move(action));
  add({});
}

void Notifier::replay(Replay change) {
  const std::lock_guard lock(mutex_);
  if (replays_.size() < most_replays && (replays_.empty() || replays_.back() != change))
    replays_.push_back(std::move(change));
  wakeup_.notify_one();
}

void Notifier::run_completions() {
  eventfd_t count = 0;
  for (::eventfd_read(completed_.get(), &count); count > 0; --count) {
    const auto action = std::move(completions_.front());
    completions_.pop_front();
    action();
  }
}

std::optional<Replay> Notifier::replay_of(pid_t thread) {
  if (thread != thread_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return current_;
}

void Notifier::run() {
  for (;;) {
    std::unique_lock lock(mutex_);
    wakeup_.wait(lock, [&] { return !jobs_.empty() || !replays_.empty(); });
    if (!jobs_.empty()) {
      const Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      forget(job);
      --unfinished_;
      continue;
    }
    const Replay change = current_.emplace(std::move(replays_.front()));
    replays_.pop_front();
    lock.unlock();
    perform(change);
  }
}

void Notifier::forget(const Job& job) const {
  if (job.node == 0) {
    ::eventfd_write(completed_.get(), 1);
  } else if (job.name.empty()) {
    send(device_.get(), 0, FUSE_NOTIFY_INVAL_INODE,
         bytes_of(fuse_notify_inval_inode_out{job.node}));
  } else {
    const fuse_notify_inval_entry_out entry{job.node, static_cast<std::uint32_t>(job.name.size())};
    send(device_.get(), 0, FUSE_NOTIFY_INVAL_ENTRY, bytes_of(entry),
         {job.name.c_str(), job.name.size() + 1});
  }
}

void Notifier::perform(const Replay& change) const {
  sys::Descriptor parent = sys::open_at(root_.get(), change.directory, O_PATH, sys::Links::refuse);
  const char* name = change.name.c_str();
  if (change.kind == Replay::Kind::removal) {
    forget({change.parent, change.name});
    ::unlinkat(parent.get(), name, S_ISDIR(change.type) ? AT_REMOVEDIR : 0);
  } else if (change.kind == Replay::Kind::write) {
    sys::Descriptor file = sys::open_at(parent.get(), change.name, O_WRONLY, sys::Links::refuse);
    // Those who have it open would go on copying only as much as the kernel knows of.
    struct statx status{};
    ::statx(file.get(), "", AT_EMPTY_PATH, STATX_SIZE, &status);
    // This makes the event of a write, and unlike a change of attributes leaves the size alone.
    ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, 1);
    close_unseen(std::move(file));
  } else if (S_ISDIR(change.type)) {
    ::mkdirat(parent.get(), name, 0);
  } else if (S_ISLNK(change.type)) {
    std::ignore = ::symlinkat(".", parent.get(), name);
  } else {
    ::mknodat(parent.get(), name, change.type, 0);
  }
  close_unseen(std::move(parent));
}

}  // namespace devbox::workspace::view
