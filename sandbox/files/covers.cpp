#include "sandbox/files/covers.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "sys/text.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// The absolute names, as they were bound, of the sockets in the host's network namespace.
std::set<Path> bound_names() {
  std::set<Path> names;
  const std::string table = workspace::read_own_file("/proc/net/unix");
  for (const std::string_view line : sys::split(table, '\n')) {
    if (const std::size_t at = line.find(" /"); at != line.npos) names.emplace(line.substr(at + 1));
  }
  return names;
}

}  // namespace

void cover_outside_grants(Layout& layout) {
  const FilePlan& plan = layout.plan();
  const auto is_exposed = [&](const Path& path) {
    return layout.shows(path) && plan.workspace.grant_of(path) == nullptr &&
           std::ranges::count(plan.special_files, path, &Mount::target) == 0;
  };
  for (const Path& name : bound_names()) {
    const auto socket = sys::ResolvedPath::of(name);
    if (S_ISSOCK(socket.mode) && is_exposed(socket.end))
      layout.add({Mount::Kind::cover, socket.end, {}, {}, 0});
  }
  for (const Path path : plan.workspace.hide) {
    const auto hidden = path.is_absolute() ? sys::ResolvedPath::of(path) : sys::ResolvedPath();
    if (hidden.mode == 0 || !is_exposed(hidden.end)) continue;
    if (S_ISDIR(hidden.mode)) {
      layout.add_sealed(hidden.end);
    } else {
      layout.add({Mount::Kind::cover, hidden.end, {}, {}, 0444});
    }
  }
}

}  // namespace devbox::sandbox
