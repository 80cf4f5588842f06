#include "sandbox/files/downloads.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "sandbox/files/caches.hpp"
#include "workspace/gate/listing.hpp"

namespace devbox::sandbox {
namespace {

using sys::Descriptor;
using sys::Path;

Descriptor open_directory(int parent, const Path& name) {
  return sys::open_at(parent, name, O_RDONLY | O_DIRECTORY, sys::Links::refuse);
}

/// Moves what `to` lacks. Both are a sandbox's, so no link is followed, and the depth is bounded.
void merge(int from, int to, int depth) {
  std::vector<std::string> names;
  workspace::for_each_entry(from, [&](const auto& entry) { names.emplace_back(entry.name); });
  for (const std::string& name : names) {
    if (::renameat2(from, name.c_str(), to, name.c_str(), RENAME_NOREPLACE) == 0) continue;
    const Descriptor source = depth > 0 ? open_directory(from, name) : Descriptor();
    const Descriptor target = source ? open_directory(to, name) : Descriptor();
    if (target) merge(source.get(), target.get(), depth - 1);
    // What is left is a second copy of a download, which would be walked at each launch.
    ::unlinkat(from, name.c_str(), source ? AT_REMOVEDIR : 0);
  }
}

}  // namespace

void add_downloads(Layout& layout, const config::ProfileSettings& profile) {
  if (profile.credentials) return;
  FilePlan& plan = layout.plan();
  plan.downloads = plan.state / "downloads";
  for (const std::string_view cache : cache_directories) {
    const Path target = layout.locations().real_home / cache;
    const bool is_filled = cache == ".cache" || std::ranges::count(profile.downloads, cache) > 0;
    if ((is_filled || sys::is_present(plan.downloads / cache)) && layout.is_private(target))
      layout.add({Mount::Kind::writable, target, plan.downloads / cache});
  }
}

void prepare_downloads(const FilePlan& plan) {
  if (plan.downloads.empty()) return;
  const Descriptor lock =
      sys::open_at(AT_FDCWD, plan.home.native() + ".lock", O_RDONLY, sys::Links::refuse);
  // Another run may be using the home's own copy.
  const bool is_alone = lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
  for (const Mount& mount : plan.mounts) {
    if (!sys::is_within(mount.source, plan.downloads)) continue;
    if (!sys::is_present(mount.source)) sys::make_private_directories(mount.source);
    const Path own = plan.home / mount.source.lexically_relative(plan.downloads);
    const Descriptor from = is_alone ? open_directory(AT_FDCWD, own) : Descriptor();
    const Descriptor to = from ? open_directory(AT_FDCWD, mount.source) : Descriptor();
    if (to) merge(from.get(), to.get(), 64);
  }
}

}  // namespace devbox::sandbox
