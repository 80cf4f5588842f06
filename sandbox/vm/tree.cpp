#include "sandbox/vm/tree.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "sys/resolved_path.hpp"

namespace devbox::sandbox::vm {
namespace {

using sys::Path;
using Guest = GuestMount::Kind;

Path shared_path(const Path& path) {
  return path == "/" ? shared_root : shared_root / path.relative_path();
}

/// Nothing for what only shows through the mount around it.
std::optional<Guest> own_kind(const Mount& mount, bool is_sealed, std::span<const Path> grants) {
  switch (mount.kind) {
    using enum Mount::Kind;
    case read_only:
      if (mount.target == "/sys/devices/system/cpu") return Guest::processors;
      return sys::is_within_any(mount.target, grants) ? Guest::live_read_only : Guest::cached;
    case writable: return Guest::live;
    case scratch:
      if (is_sealed) return std::nullopt;
      // devbox reaches into the others, such as /run.
      return (mount.mode & S_ISVTX) != 0 ? Guest::scratch : Guest::live;
    case processes: return Guest::processes;
    case devices: return Guest::devices;
    default: return std::nullopt;
  }
}

bool is_guests_own(Guest kind) {
  return kind != Guest::cached && kind != Guest::live && kind != Guest::live_read_only;
}

/// Parents come first in a plan.
Guest kind_around(const Path& path, const std::vector<GuestMount>& mounts) {
  const auto around = std::find_if(mounts.rbegin(), mounts.rend(), [&](const GuestMount& mount) {
    return sys::is_within(path, mount.target);
  });
  return around == mounts.rend() ? Guest::cached : around->kind;
}

}  // namespace

Tree Tree::split(std::span<const Mount> mounts, std::span<const Path> grants) {
  std::vector<Path> sealed{"/"};
  for (const Mount& mount : mounts) {
    if (mount.kind == Mount::Kind::seal && mount.target != "/") sealed.push_back(mount.target);
  }
  Tree tree{{{Mount::Kind::scratch, shared_root}}};
  for (Mount mount : mounts) {
    const Guest around = kind_around(mount.target, tree.guest);
    if (mount.kind == Mount::Kind::seal || around == Guest::processes) continue;
    auto kind = own_kind(mount, std::ranges::count(sealed, mount.target) > 0, grants);
    if (!kind && is_guests_own(around))
      kind = mount.kind == Mount::Kind::link ? Guest::link : Guest::live;
    if (kind && (*kind != around || *kind != Guest::cached))
      tree.guest.push_back({*kind, mount.target, kind == Guest::link ? mount.source.native() : ""});
    if (kind && kind != Guest::link && is_guests_own(*kind)) {
      mount = {Mount::Kind::scratch, mount.target};
      sealed.push_back(mount.target);
    } else if (mount.kind == Mount::Kind::scratch &&
               std::ranges::count(sealed, mount.target) == 0) {
      tree.to_bound.push_back(shared_path(mount.target));
    }
    mount.target = shared_path(mount.target);
    tree.shared.push_back(std::move(mount));
  }
  for (const Path& path : sealed) tree.shared.push_back({Mount::Kind::seal, shared_path(path)});
  return tree;
}

}  // namespace devbox::sandbox::vm
