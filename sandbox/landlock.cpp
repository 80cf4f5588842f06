#include "sandbox/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "sandbox/channels/plan.hpp"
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
constexpr std::uint64_t access_refer = 1 << 13;
constexpr std::uint64_t access_resolve_unix = 1 << 16;

void allow(const sys::Descriptor& ruleset, const sys::Path& directory, std::uint64_t access) {
  const sys::Descriptor place = sys::open_at(AT_FDCWD, directory, O_PATH, sys::Links::follow);
  const landlock_path_beneath_attr rule{access, place.get()};
  sys::checked(
      ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
      "cannot add a Landlock rule");
}

}  // namespace

sys::Descriptor landlock_ruleset(bool strict_sockets, const sys::Path& root) {
  const long version =
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (strict_sockets && version < version_with_socket_files) {
    throw sys::Error("\"strict_sockets\" needs a kernel with Landlock ABI 9 or newer",
                     "upgrade the kernel, or remove the key");
  }
  if (version < version_with_scopes) return {};
  const RulesetAttributes attributes{strict_sockets ? access_resolve_unix | access_refer : 0, 0,
                                     scope_abstract_sockets_and_signals};
  sys::Descriptor ruleset(static_cast<int>(
      sys::checked(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0),
                   "cannot make a Landlock ruleset")));
  if (strict_sockets) {
    // Any ruleset for files forbids moves between directories unless it grants them.
    allow(ruleset, root, access_refer);
    allow(ruleset, root / sys::Path(channel_directory).relative_path(), access_resolve_unix);
  }
  return ruleset;
}

}  // namespace devbox::sandbox
