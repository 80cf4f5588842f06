#pragma once

#include <optional>

#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {

/// The files that a survey reads. These are the host's; a subclass shows them as they would be.
class Disk {
 public:
  static const Disk& host();
  virtual ~Disk() = default;

  /// As `Snapshot::of`.
  virtual Snapshot file(const sys::Path& path) const;
  /// Zero if nothing is there.
  virtual mode_t mode(const sys::Path& path) const;
  /// As `git::read_plain`.
  virtual std::optional<std::string> text(const sys::Path& path) const;
  virtual sys::ResolvedPath resolve(const sys::Path& path) const;
  /// Visits nothing if there is no such directory.
  virtual void list(const sys::Path& directory,
                    const std::function<void(const DirectoryEntry&)>& visit) const;
};

}  // namespace devbox::workspace
