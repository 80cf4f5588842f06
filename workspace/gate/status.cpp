#include "workspace/gate/status.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <array>
#include <csignal>
#include <string_view>

namespace devbox::workspace {

bool look(int directory, const char* name, struct statx& status) {
  return ::statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
                 STATX_BASIC_STATS | STATX_BTIME, &status) == 0;
}

std::uint64_t key_of(const struct statx& status) {
  const std::array<std::uint64_t, 4> parts{status.stx_ino, device_of(status),
                                           static_cast<std::uint64_t>(status.stx_btime.tv_sec),
                                           status.stx_btime.tv_nsec};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&parts), sizeof parts});
}

dev_t device_of(const struct statx& status) {
  return makedev(status.stx_dev_major, status.stx_dev_minor);
}

bool is_alone(int file) {
  // The kernel grants a write lease on no other file, and signals whoever has one when the file is
  // opened (fcntl(2)).
  [[maybe_unused]] static const auto earlier = std::signal(SIGIO, SIG_IGN);
  return ::fcntl(file, F_SETLEASE, F_WRLCK) == 0 && ::fcntl(file, F_SETLEASE, F_UNLCK) == 0;
}

std::string descriptor_path(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

}  // namespace devbox::workspace
