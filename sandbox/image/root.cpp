#include "sandbox/image/root.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/namespaces.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox::image {
namespace {

using sys::Path;
using Kind = Mount::Kind;

bool is_mount(const Mount& mount) {
  return mount.kind != Kind::directory && mount.kind != Kind::file && mount.kind != Kind::link &&
         mount.kind != Kind::seal;
}

/// Makes the file, the link or the mount point in `layer`, following no link.
void add_to_layer(const sys::Descriptor& layer, const Mount& mount) {
  sys::Descriptor parent = sys::open_at(layer.get(), ".", O_PATH, sys::Links::refuse);
  for (const Path& part : mount.target.parent_path().relative_path()) {
    ::mkdirat(parent.get(), part.c_str(), 0755);
    parent = sys::open_at(parent.get(), part, O_PATH, sys::Links::refuse);
  }
  const std::string name = mount.target.filename();
  struct stat source{};
  const bool is_file = mount.kind == Kind::file || mount.kind == Kind::cover ||
                       (::stat(mount.source.c_str(), &source) == 0 && !S_ISDIR(source.st_mode));
  bool made = false;
  if (mount.kind == Kind::link) {
    made = ::symlinkat(mount.source.c_str(), parent.get(), name.c_str()) == 0;
  } else if (is_file) {
    const auto file =
        sys::open_at(parent.get(), name, O_WRONLY | O_CREAT, sys::Links::refuse, mount.mode);
    made = file && sys::write_all(file.get(), mount.kind == Kind::file ? mount.content : "");
  } else {
    made = ::mkdirat(parent.get(), name.c_str(), 0755) == 0 || errno == EEXIST;
  }
  if (!made) sys::throw_errno("cannot add " + mount.target.native() + " to the image");
}

}  // namespace

void mount_root(const Path& image, const Path& place, int mount_namespace,
                std::vector<Mount>& mounts) {
  std::vector<Path> covered;
  std::vector<Mount> on_root;
  std::vector<Mount> left{{Kind::read_only, "/", place / "root"}};
  for (Mount& mount : mounts) {
    const bool lies_on_root =
        mount.kind != Kind::seal && !sys::is_within_any(mount.target, covered);
    if (lies_on_root) on_root.push_back(mount);
    if (lies_on_root && is_mount(mount)) covered.push_back(mount.target);
    if (!lies_on_root || is_mount(mount)) left.push_back(std::move(mount));
  }
  mounts = std::move(left);

  sys::make_private_directories(place);
  sys::ForkedChild({"devbox-mount", "the mount of the image", {mount_namespace}}, [&] {
    constexpr unsigned long flags = MS_NOSUID | MS_NODEV;
    ::umask(0);
    // The options of an overlay take no path with a comma or a colon, so both layers get a name.
    if (!sys::enter_mount_namespace(mount_namespace) ||
        ::mount("tmpfs", place.c_str(), "tmpfs", flags, "mode=0755") != 0 ||
        ::chdir(place.c_str()) != 0 || ::mkdir("own", 0755) != 0 || ::mkdir("image", 0755) != 0 ||
        ::mkdir("root", 0755) != 0 ||
        ::mount(image.c_str(), "image", nullptr, MS_BIND, nullptr) != 0) {
      sys::throw_errno("cannot mount the image");
    }
    const sys::Descriptor layer = sys::open_at(AT_FDCWD, "own", O_PATH, sys::Links::refuse);
    for (const Mount& mount : on_root) add_to_layer(layer, mount);
    if (::mount("overlay", "root", "overlay", flags | MS_RDONLY, "userxattr,lowerdir=own:image") !=
        0)
      sys::throw_errno("cannot mount the image",
                       "use Linux 5.11 or newer, and: sudo modprobe overlay");
  }).join();
}

}  // namespace devbox::sandbox::image
