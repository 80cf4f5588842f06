#include "sandbox/guard/lull.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "sandbox/guard/snapshot.hpp"
#include "sys/clock.hpp"

namespace devbox::sandbox {
namespace {

/// A sandbox can keep a call waiting, so no length of time shows that it is over.
bool has_returned(pid_t thread, int call) {
  const sys::Descriptor file =
      sys::open_at(AT_FDCWD, fmt::format("/proc/{}/syscall", thread), O_RDONLY, sys::Links::follow);
  const auto text = file ? sys::read_all(file.get(), 256) : std::nullopt;
  if (!text) return errno == ENOENT || errno == ESRCH;
  // "running", or the number of the call that the thread sleeps in (proc_pid_syscall(5)).
  return !text->starts_with("running") && !text->starts_with(fmt::format("{} ", call));
}

}  // namespace

std::optional<Lull::Time> Lull::start() const {
  const Time time = start_;
  return time == Time() ? std::nullopt : std::optional(time);
}

bool Lull::can_vouch_for(const sys::Path& path) {
  constexpr std::uint32_t zfs = 0x2fc12fc1;
  constexpr auto local = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC, zfs});
  const auto place = sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::refuse);
  struct statfs status{};
  // Once the clock is set back, older files look as if they were born later.
  return sys::clock_setback() == Time() && ::fstatfs(place.get(), &status) == 0 &&
         std::ranges::count(local, static_cast<std::uint32_t>(status.f_type)) > 0;
}

void Lull::forget_returned() {
  std::erase_if(under_way_, [](const auto& call) { return has_returned(call.first, call.second); });
  next_sweep_ = 2 * under_way_.size();
}

void Lull::interrupt(pid_t thread, int call) {
  start_ = Time();
  constexpr std::size_t few = 256;
  if (under_way_.size() > next_sweep_ + few) forget_returned();
  under_way_[thread] = call;
}

bool Lull::try_to_begin() {
  forget_returned();
  if (under_way_.empty()) start_ = time_now();
  return under_way_.empty();
}

}  // namespace devbox::sandbox
