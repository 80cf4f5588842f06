#include "workspace/view/mount.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/message.hpp"
#include "sys/namespaces.hpp"
#include "sys/process.hpp"

namespace devbox::workspace::view {
namespace {

using sys::Descriptor;

constexpr const char* remedy =
    "let users open /dev/fuse (sudo modprobe fuse; in a container, pass --device /dev/fuse), or "
    "bind the project without the view: devbox run --direct";

}  // namespace

Mounted mount_view(int mount_namespace, const sys::Path& place, bool other_users) {
  sys::make_private_directories(place);
  const auto ends = sys::make_socket_pair();
  const int channel = ends.second.get();
  sys::ForkedChild({"devbox-mount", "the mount of the view", {mount_namespace, channel}}, [&] {
    if (!sys::enter_mount_namespace(mount_namespace))
      sys::throw_errno("cannot enter the run's mount namespace");
    // The kernel wants it opened in the user namespace of the mount.
    const int device = ::open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device < 0) sys::throw_errno("cannot open /dev/fuse for the view of the project", remedy);
    // Without default_permissions the host's kernel checks each access, with its ACLs and groups.
    const std::string options = fmt::format("fd={},rootmode=40000,user_id=0,group_id=0{}", device,
                                            other_users ? ",allow_other" : "");
    if (::mount("devbox", place.c_str(), "fuse", MS_NOSUID | MS_NODEV, options.c_str()) < 0 ||
        ::mount("", place.c_str(), "", MS_SHARED, nullptr) < 0) {
      sys::throw_errno("cannot mount the view of the project", remedy);
    }
    const int root = sys::checked(::open(place.c_str(), O_PATH), "cannot open the view");
    if (!sys::send_message(channel, "+", std::array{device, root}))
      sys::throw_errno("cannot hand over the view");
  }).join();
  std::array<char, 1> byte{};
  std::array<int, 2> given{};
  sys::receive_message(ends.first.get(), byte, given);
  Mounted mounted{Descriptor(given[0]), Descriptor(given[1])};
  errno = EMFILE;
  if (!mounted.device || !mounted.root) sys::throw_errno("cannot take over the view");
  return mounted;
}

sys::Path path_in_view(const sys::Path& place, const std::vector<sys::Path>& roots,
                       const sys::Path& path) {
  const auto root = std::ranges::find_if(
      roots, [&](const sys::Path& each) { return sys::is_within(path, each); });
  if (root == roots.end()) throw sys::Error(path.native() + " is not in the view");
  return (place / std::to_string(root - roots.begin())).native() +
         path.native().substr(root->native().size());
}

void bind_natively(int mount_namespace, const sys::Path& file, ino_t inode, const sys::Path& name) {
  sys::ForkedChild({"devbox-mount", "the mount of a database's file", {mount_namespace}}, [&] {
    if (!sys::enter_mount_namespace(mount_namespace)) ::_exit(1);
    const Descriptor source = sys::open_at(AT_FDCWD, file, O_PATH, sys::Links::refuse);
    const Descriptor target = sys::open_at(AT_FDCWD, name, O_PATH, sys::Links::refuse);
    struct stat status{};
    if (::fstat(source.get(), &status) < 0 || !S_ISREG(status.st_mode) || status.st_ino != inode)
      ::_exit(1);
    const int copy = ::open_tree(source.get(), "", OPEN_TREE_CLONE | AT_EMPTY_PATH);
    mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
    if (::mount_setattr(copy, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0 ||
        ::move_mount(copy, "", target.get(), "",
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0) {
      ::_exit(1);
    }
  }).join();
}

}  // namespace devbox::workspace::view
