#include "sandbox/guard/mounter.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sandbox/guard/snapshot.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Descriptor;
using sys::Links;
using sys::Path;

constexpr const char* pins = "/run/devbox/pins";

Descriptor opened(int result, std::string_view action) {
  return Descriptor(sys::checked(result, action));
}

Descriptor open_namespace(const std::string& process) {
  return opened(::open(fmt::format("/proc/{}/ns/mnt", process).c_str(), O_RDONLY | O_CLOEXEC),
                "cannot reach the sandbox's mounts");
}

/// A detached copy of the mounts at a path or a descriptor, which may be a link.
Descriptor copy(int base, const Path& path) {
  constexpr unsigned flags =
      OPEN_TREE_CLOEXEC | OPEN_TREE_CLONE | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
  return opened(::open_tree(base, path.c_str(), flags), "cannot prepare a mount");
}

void join_owner(int mount_namespace) {
  const Descriptor owner =
      opened(::ioctl(mount_namespace, NS_GET_USERNS), "cannot find the sandbox's user namespace");
  // A thread that was joined counts as part of the process for a moment longer.
  for (int tries = 1000; ::setns(owner.get(), CLONE_NEWUSER) < 0; ::usleep(1000)) {
    if (errno != EINVAL || --tries == 0) sys::throw_errno("cannot join the sandbox's namespace");
  }
}

}  // namespace

/// Mounts can be changed only from within their namespace.
class Mounter::Visit {
 public:
  explicit Visit(const Mounter& mounter) : back_(mounter.outside_.get()) {
    sys::checked(::setns(mounter.inside_.get(), CLONE_NEWNS), "cannot enter the sandbox's mounts");
  }
  Visit(const Visit&) = delete;
  ~Visit() {
    // Going on would take the sandbox's files for the host's.
    if (::setns(back_, CLONE_NEWNS) < 0) ::_exit(1);
  }

 private:
  int back_;
};

Mounter::Mounter(pid_t inside, Path scratch)
    : scratch_(std::move(scratch)), inside_(open_namespace(std::to_string(inside))) {
  sys::make_private_directories(scratch_);
  join_owner(inside_.get());
  sys::checked(::unshare(CLONE_NEWNS), "cannot make a mount namespace");
  outside_ = open_namespace("self");
  sys::checked(::mount("tmpfs", scratch_.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=700"),
               "cannot mount a file system for masks");
  const Visit visit(*this);
  root_ = opened(::open("/", O_PATH | O_CLOEXEC), "cannot open the sandbox's root");
}

Descriptor Mounter::find(const Path& target) const {
  Descriptor place =
      sys::open_at(root_.get(), target.relative_path(), O_PATH | O_NOFOLLOW, Links::refuse);
  if (place || errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return place;
  sys::throw_errno("cannot guard " + target.native());
}

Descriptor Mounter::copy_inside(const Path& target) const {
  const Descriptor place = find(target);
  if (!place) return {};
  const Visit visit(*this);
  return copy(place.get(), "");
}

void Mounter::attach(const Descriptor& mount, int place, Access access) const {
  if (!mount || place < 0) return;
  // A nested bwrap remounts whatever lacks these, and would follow a mounted link to do so.
  mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                        .propagation = MS_PRIVATE};
  if (access == Access::read) attributes.attr_set |= MOUNT_ATTR_RDONLY;
  sys::checked(::mount_setattr(mount.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                               sizeof attributes),
               "cannot restrict a mount");
  const Visit visit(*this);
  constexpr unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
  if (::move_mount(mount.get(), "", place, "", flags) < 0 && errno != ENOENT) {
    sys::throw_errno("cannot mount in the sandbox");
  }
}

Path Mounter::new_name() { return scratch_ / std::to_string(++names_); }

void Mounter::touch(const Path& target) {
  const std::lock_guard lock(touched_mutex_);
  touched_.insert(target.filename());
}

bool Mounter::has_touched(std::string_view name) const {
  const std::lock_guard lock(touched_mutex_);
  return touched_.contains(name);
}

void Mounter::add_pin(const Path& directory, const Descriptor& copied) {
  touch(directory);
  // A directory cannot be renamed while anything in the namespace is mounted on it, by whatever
  // path. Out of the way, the pins put no mount boundary into the project.
  const Path slot = new_name().filename();
  ::mkdirat(below_pins_.get(), slot.c_str(), 0);
  const Descriptor place = sys::open_at(below_pins_.get(), slot, O_PATH, Links::refuse);
  if (!place) sys::throw_errno("cannot guard " + directory.native());
  attach(copied, place.get(), Access::read);
  attach(copy(AT_FDCWD, empty_), copied.get(), Access::read);
  pinned_[directory] = {Snapshot::glance(directory).identity, slot};
}

void Mounter::pin(const std::set<Path>& directories) {
  if (directories.empty()) return;
  ::mkdirat(root_.get(), pins + 1, 0555);
  below_pins_ = find(pins);
  if (!below_pins_) sys::throw_errno(fmt::format("cannot create {}", pins));
  empty_ = new_name();
  sys::make_private_directories(empty_);
  for (const Path& directory : directories) add_pin(directory, copy_inside(directory));
  bind(empty_, pins, Access::read);
}

void Mounter::unpin_if_empty(const Path& directory) {
  const auto found = pinned_.find(directory);
  std::error_code error;
  if (found == pinned_.end() || !std::filesystem::is_empty(directory, error)) return;
  found->second.identity.clear();
  unmount(below_pins_, found->second.slot);
}

void Mounter::renew_pins(const Path& path) {
  for (Path at = path.parent_path(); pinned_.contains(at); at = at.parent_path()) {
    const Snapshot found = Snapshot::glance(at);
    if (!S_ISDIR(found.mode) || found.identity == pinned_[at].identity) continue;
    const Descriptor directory = find(at);
    if (!directory) continue;
    Descriptor bare;
    {
      // Without the covers, which a copy would hold in place.
      const Visit visit(*this);
      bare = opened(
          ::open_tree(directory.get(), "", OPEN_TREE_CLOEXEC | OPEN_TREE_CLONE | AT_EMPTY_PATH),
          "cannot guard " + at.native());
    }
    unmount(below_pins_, pinned_[at].slot);
    add_pin(at, bare);
  }
}

void Mounter::interpose(const Path& directory, const Path& work, bool writable,
                        const std::vector<Path>& mounts) {
  // An overlay whose upper layer is the directory writes through, but has names of its own.
  const Path empty = new_name();
  const Path place = new_name();
  for (const Path& path : {empty, place, work}) sys::make_private_directories(path);
  const Descriptor upper = sys::open_at(AT_FDCWD, directory, O_PATH, Links::refuse);
  const Descriptor spare = sys::open_at(AT_FDCWD, work, O_PATH, Links::refuse);
  const Descriptor lower = sys::open_at(AT_FDCWD, empty, O_PATH, Links::refuse);
  const std::string options =
      fmt::format("userxattr,lowerdir={0}{1},upperdir={0}{2},workdir={0}{3}", "/proc/self/fd/",
                  lower.get(), upper.get(), spare.get());
  if (::mount("overlay", place.c_str(), "overlay", 0, options.c_str()) < 0) {
    sys::throw_errno("\"fs.race_free\" cannot mount its view of " + directory.native(),
                     "it needs a local file system that holds both the project and XDG_STATE_HOME");
  }
  view_ = sys::open_at(AT_FDCWD, place, O_PATH, Links::refuse);
  std::vector<Descriptor> below;
  below.reserve(mounts.size());
  for (const Path& target : mounts) below.push_back(copy_inside(target));
  attach(copy(view_.get(), ""), find(directory).get(), writable ? Access::write : Access::read);
  for (std::size_t i = 0; i < mounts.size(); ++i) {
    attach(below[i], find(mounts[i]).get(), Access::write);
  }
}

void Mounter::refresh_view() const {
  if (!view_) return;
  // Reconfiguring a file system drops its unused names from the kernel's cache.
  const Descriptor context(::fspick(view_.get(), "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC));
  ::fsconfig(context.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0);
}

Path Mounter::cover(const Path& target, std::string_view content, mode_t mode, Access access) {
  Path source = new_name();
  {
    const Descriptor file =
        sys::open_at(AT_FDCWD, source, O_WRONLY | O_CREAT | O_EXCL, Links::refuse, 0600);
    if (!file || !sys::write_all(file.get(), content) ||
        ::fchmod(file.get(), mode & ACCESSPERMS) < 0) {
      sys::throw_errno("cannot mask " + target.native());
    }
  }
  bind(source, target, access);
  return source;
}

void Mounter::cover_directory(const Path& target) {
  const Path source = new_name();
  sys::make_private_directories(source);
  bind(source, target, Access::read);
}

void Mounter::redirect(const Path& target, const Path& text) {
  const Path source = new_name();
  sys::checked(::symlink(text.c_str(), source.c_str()), "cannot guard " + target.native());
  bind(source, target, Access::read);
}

void Mounter::bind(const Path& source, const Path& target, Access access) {
  touch(target);
  const Descriptor mount = copy(AT_FDCWD, source);
  const Descriptor place = find(target);
  struct stat from{};
  struct stat to{};
  const bool fits = ::fstat(mount.get(), &from) == 0 && ::fstat(place.get(), &to) == 0 &&
                    S_ISDIR(from.st_mode) == S_ISDIR(to.st_mode);
  if (fits) attach(mount, place.get(), access);
}

void Mounter::seal(const Path& target) {
  touch(target);
  // A copy of the host's file would show again what another mount hides.
  const Descriptor place = find(target);
  if (!place) return;
  Descriptor mount;
  {
    const Visit visit(*this);
    mount.reset(::open_tree(place.get(), "",
                            OPEN_TREE_CLOEXEC | OPEN_TREE_CLONE | AT_RECURSIVE | AT_EMPTY_PATH));
    if (!mount && errno != ENOENT) sys::throw_errno("cannot guard " + target.native());
  }
  attach(mount, place.get(), Access::read);
}

void Mounter::uncover(const Path& target) {
  unmount(find(target.parent_path()), target.filename());
}

void Mounter::unmount(const Descriptor& parent, const Path& name) const {
  const Visit visit(*this);
  if (::fchdir(parent.get()) < 0) return;
  while (::umount2(name.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
  }
}

bool Mounter::is_covered(const Path& target) const {
  struct statx status{};
  return ::statx(find(target).get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

bool Mounter::is_vacant(const Path& target) const {
  const Descriptor parent =
      sys::open_at(root_.get(), target.parent_path().relative_path(), O_PATH, Links::refuse);
  return parent &&
         !sys::open_at(parent.get(), target.filename(), O_PATH | O_NOFOLLOW, Links::refuse) &&
         errno == ENOENT;
}

std::set<std::string> Mounter::names_in(const Path& directory) const {
  const Descriptor place = find(directory);
  std::set<std::string> names;
  for (const Path& entry : sys::children_of(fmt::format("/proc/self/fd/{}", place.get()))) {
    names.insert(entry.filename());
  }
  return names;
}

bool Mounter::runs(const std::string& program) const {
  const Descriptor processes = find("/proc");
  return std::ranges::any_of(names_in("/proc"), [&](const Path& entry) {
    const Descriptor name = sys::open_at(processes.get(), entry / "comm", O_RDONLY, Links::refuse);
    return name && sys::read_all(name.get(), 64) == program + '\n';
  });
}

Path Mounter::share(const Path& target, Access access) {
  Path source = new_name();
  sys::make_private_directories(source);
  ::mkdirat(root_.get(), target.relative_path().c_str(), 0700);
  bind(source, target, access);
  return source;
}

}  // namespace devbox::sandbox
