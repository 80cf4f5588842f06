#include "sandbox/containers/subordinate_ids.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::containers {
namespace {

std::optional<IdRange> range_in(const char* path) {
  if (::access(path, R_OK) != 0) return std::nullopt;
  const passwd* account = ::getpwuid(::getuid());
  return largest_range(sys::read_file(path, 64 << 20, sys::Links::follow).value_or(""),
                       account != nullptr ? account->pw_name : "", ::getuid());
}

void run_mapper(const sys::Path& program, pid_t process, unsigned own, IdRange range) {
  const std::string words =
      fmt::format("{} 0 {} 1 1 {} {}", process, own, range.first, range.count);
  sys::Spawn call{program, {program.filename()}};
  for (const std::string_view word : sys::split(words, ' ')) call.arguments.emplace_back(word);
  const sys::Captured result = sys::capture(call, std::chrono::seconds(30), 1 << 16);
  if (result.status == 0) return;
  throw sys::Error(fmt::format("cannot use your subordinate ids: {}", sys::trim(result.errors)),
                   "check your lines in /etc/subuid and /etc/subgid, and that newuidmap and "
                   "newgidmap are setuid");
}

}  // namespace

std::optional<IdRange> largest_range(std::string_view file, std::string_view name, uid_t user) {
  std::optional<IdRange> best;
  for (const std::string_view line : sys::split(file, '\n')) {
    const auto fields = sys::split(sys::trim(line), ':');
    if (fields.size() != 3 || fields[0].empty()) continue;
    if (fields[0] != name && sys::parse_number(fields[0]) != user) continue;
    const auto first = sys::parse_number(fields[1]).value_or(0);
    const auto count = sys::parse_number(fields[2]).value_or(0);
    if (first == 0 || first >= UINT32_MAX || count >= UINT32_MAX - first) continue;
    if (count > best.value_or(IdRange{}).count)
      best = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count)};
  }
  return best;
}

std::optional<SubordinateIds> SubordinateIds::find(std::span<const sys::Path> writable) {
  const auto users = range_in("/etc/subuid");
  const auto groups = range_in("/etc/subgid");
  const auto newuidmap = sys::find_host_program("newuidmap", writable);
  const auto newgidmap = sys::find_host_program("newgidmap", writable);
  if (!users || !groups || !newuidmap || !newgidmap) return std::nullopt;
  SubordinateIds ids;
  ids.users_ = *users;
  ids.groups_ = *groups;
  ids.newuidmap_ = *newuidmap;
  ids.newgidmap_ = *newgidmap;
  return ids;
}

std::string SubordinateIds::name() const {
  return fmt::format("{}-{}", users_.first, groups_.first);
}

void SubordinateIds::map(pid_t process) const {
  run_mapper(newuidmap_, process, ::geteuid(), users_);
  run_mapper(newgidmap_, process, ::getegid(), groups_);
}

sys::Descriptor SubordinateIds::make_namespace() const {
  sys::Pipe ready = sys::make_pipe();
  const sys::ForkedChild holder({.name = "devbox-ids",
                                 .role = "the holder of your subordinate ids",
                                 .keep = {ready.write.get()},
                                 .namespaces = CLONE_NEWUSER},
                                [&] {
                                  // Otherwise its maps in /proc are root's.
                                  ::prctl(PR_SET_DUMPABLE, 1);
                                  ready.write.reset();
                                  ::pause();
                                });
  ready.write.reset();
  sys::read_all(ready.read.get(), 1);
  map(holder.pid());
  return sys::Descriptor(
      sys::checked(::open(fmt::format("/proc/{}/ns/user", holder.pid()).c_str(), O_CLOEXEC),
                   "cannot open the namespace of your subordinate ids"));
}

}  // namespace devbox::sandbox::containers
