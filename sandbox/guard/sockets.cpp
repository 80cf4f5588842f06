#include "sandbox/guard/sockets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

#include "sandbox/guard/snapshot.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// The names, as they were bound, of the sockets in the host's network namespace.
std::set<Path> bound_names() {
  std::set<Path> names;
  const std::string table = read_own_file("/proc/net/unix");
  for (std::string_view line : sys::split(table, '\n')) {
    constexpr int columns_before_name = 7;
    for (int column = 0; column < columns_before_name; ++column) {
      line = sys::trim(line.substr(std::min(line.find(' '), line.size())));
    }
    if (!line.empty() && !line.starts_with('@')) names.emplace(line);
  }
  return names;
}

/// A dead one is left for its server to remove. Connecting a datagram socket tells them apart
/// without a stream server noticing, and a descriptor's path is never too long for an address.
bool is_live_socket(const Path& path) {
  if (!S_ISSOCK(Snapshot::glance(path).mode)) return false;
  const sys::Descriptor place = sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::refuse);
  const sys::Descriptor probe(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}", place.get());
  return ::connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno != ECONNREFUSED;
}

}  // namespace

Sockets::Sockets(Site& site)
    : site_(site), reveal_(site.plan.reveal, site.plan.locations.project) {}

bool Sockets::is_exposed(const Path& path) const {
  const auto& mounts = site_.files.mounts;
  const auto around = std::find_if(mounts.rbegin(), mounts.rend(), [&](const Mount& mount) {
    return mount.kind != Mount::Kind::seal && sys::is_within(path, mount.target);
  });
  return around != mounts.rend() && around->source == around->target && around->target != path &&
         !reveal_.covers(path, around->target);
}

void Sockets::choose(const std::set<Path>& found) {
  std::set<Path> candidates = found;
  for (const Path& name : bound_names()) {
    if (name.is_absolute()) candidates.insert(sys::ResolvedPath::of(name).end);
  }
  for (const Path& path : candidates) {
    if (is_exposed(path) && is_live_socket(path)) chosen_.insert(path);
  }
}

void Sockets::apply() {
  for (const Path& path : chosen_) site_.mounter->cover(path, {}, 0);
}

void Sockets::notice(const Path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) < 0 || !S_ISSOCK(status.st_mode) || !is_exposed(path)) return;
  // The sandbox's own sockets belong to its network namespace.
  const auto names = bound_names();
  const bool hosts = std::any_of(names.begin(), names.end(), [&](const Path& name) {
    return name.is_absolute() ? sys::ResolvedPath::of(name).end == path
                              : name.filename() == path.filename();
  });
  if (hosts && !site_.mounter->is_covered(path)) site_.mounter->cover(path, {}, 0);
}

}  // namespace devbox::sandbox
