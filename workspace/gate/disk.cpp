#include "workspace/gate/disk.hpp"

#include "sys/shortage.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::workspace {

using sys::Path;

const Disk& Disk::host() {
  static const Disk disk;
  return disk;
}

Snapshot Disk::file(const Path& path) const { return Snapshot::of(path); }

mode_t Disk::mode(const Path& path) const { return Snapshot::glance(path).mode; }

std::optional<std::string> Disk::text(const Path& path) const { return git::read_plain(path); }

sys::ResolvedPath Disk::resolve(const Path& path) const { return sys::ResolvedPath::of(path); }

void Disk::list(const Path& directory,
                const std::function<void(const DirectoryEntry&)>& visit) const {
  const sys::Descriptor listing = force_listing(directory);
  if (!listing) sys::throw_if_shortage(errno, directory.native());
  for_each_entry(listing.get(), visit);
}

}  // namespace devbox::workspace
