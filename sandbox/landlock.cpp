#include "sandbox/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "sandbox/files/channels.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

// From linux/landlock.h, whose installed copy is often older than the running kernel.
struct RulesetAttributes {
  std::uint64_t files;
  std::uint64_t network;
  std::uint64_t scoped;
};
constexpr long version_with_scopes = 6;
constexpr long version_with_socket_files = 9;
constexpr std::uint64_t scope_abstract_sockets_and_signals = 1 << 0 | 1 << 1;
constexpr std::uint64_t accesses_of_version_1 = (1 << 13) - 1;
constexpr std::uint64_t access_refer = 1 << 13;
constexpr std::uint64_t access_truncate = 1 << 14;
constexpr std::uint64_t access_resolve_unix = 1 << 16;

long kernel_version() {
  return ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

/// An older kernel takes the longer structure as long as what it does not know is zero.
sys::Descriptor make_ruleset(const RulesetAttributes& attributes) {
  return sys::Descriptor(static_cast<int>(
      sys::checked(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0),
                   "cannot make a Landlock ruleset")));
}

sys::Descriptor place_of(const sys::Path& path) {
  return sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::follow);
}

void allow(const sys::Descriptor& ruleset, const sys::Descriptor& place, std::uint64_t access) {
  const landlock_path_beneath_attr rule{access, place.get()};
  sys::checked(
      ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
      "cannot add a Landlock rule");
}

}  // namespace

sys::Descriptor landlock_ruleset(bool strict_sockets, const sys::Path& root) {
  const long version = kernel_version();
  if (strict_sockets && version < version_with_socket_files) {
    throw sys::Error("\"strict_sockets\" needs a kernel with Landlock ABI 9 or newer",
                     "upgrade the kernel, or remove the key");
  }
  if (version < version_with_scopes) return {};
  sys::Descriptor ruleset = make_ruleset({strict_sockets ? access_resolve_unix | access_refer : 0,
                                          0, scope_abstract_sockets_and_signals});
  if (strict_sockets) {
    // Any ruleset for files forbids moves between directories unless it grants them.
    allow(ruleset, place_of(root), access_refer);
    allow(ruleset, place_of(root / sys::Path(channel_directory).relative_path()),
          access_resolve_unix);
  }
  return ruleset;
}

void keep_only_reading(const std::vector<sys::Path>& paths) {
  if (kernel_version() < 1) return;
  const sys::Descriptor ruleset = make_ruleset({accesses_of_version_1});
  for (const sys::Path& path : paths) {
    if (const auto place = place_of(path)) allow(ruleset, place, LANDLOCK_ACCESS_FS_READ_FILE);
  }
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  sys::checked(::syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "cannot apply Landlock");
}

void keep_only_trees(const std::vector<sys::Path>& readable, const std::vector<sys::Path>& writable,
                     const sys::Descriptor& also_writable) {
  // The first version lets no file move between directories.
  const long version = kernel_version();
  if (version < 2) return;
  const std::uint64_t all =
      accesses_of_version_1 | access_refer | (version > 2 ? access_truncate : 0);
  const sys::Descriptor ruleset = make_ruleset({all});
  const auto allow_each = [&](const std::vector<sys::Path>& paths, std::uint64_t access) {
    constexpr std::uint64_t of_files =
        LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | access_truncate;
    for (const sys::Path& path : paths) {
      if (const auto place = place_of(path))
        allow(ruleset, place, std::filesystem::is_directory(path) ? access : access & of_files);
    }
  };
  const std::uint64_t changing = all & ~(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
                                         LANDLOCK_ACCESS_FS_MAKE_BLOCK);
  allow_each(readable, LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR);
  allow_each(writable, changing);
  allow(ruleset, also_writable, changing);
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  sys::checked(::syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "cannot apply Landlock");
}

}  // namespace devbox::sandbox
