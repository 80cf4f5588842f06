#include "workspace/fork/overlay.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>

#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::workspace::fork {
namespace {

sys::Descriptor open_directory(const sys::Path& path) {
  auto directory = sys::open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, sys::Links::refuse);
  if (!directory) sys::throw_errno("cannot open " + path.native());
  return directory;
}

/// One overlay. Its directories go by descriptor, which spares their paths the escaping of commas
/// and colons.
class Overlay {
 public:
  /// The current directory is the host's /proc.
  explicit Overlay(const sys::Path& target) : target_(target) {}

  std::string name(const sys::Path& directory) {
    return fmt::format("self/fd/{}", open_.emplace_back(open_directory(directory)).get());
  }

  [[noreturn]] void fail() const {
    sys::throw_errno("cannot mount an overlay on " + target_.native(),
                     "forks need Linux 5.11, nothing mounted below that directory, and "
                     "XDG_STATE_HOME on a local file system; see: devbox doctor");
  }

  void mount(const std::string& layers) {
    // With an index, or with copies of metadata alone, the upper directory would not say by itself
    // what the fork holds.
    const std::string options = layers + ",userxattr,index=off,metacopy=off";
    if (::mount("overlay", name(target_).c_str(), "overlay", MS_NOSUID | MS_NODEV,
                options.c_str()) < 0)
      fail();
  }

 private:
  const sys::Path& target_;
  std::vector<sys::Descriptor> open_;
};

void mount_writable(const Layer& layer, const sys::Path& lower, bool throwaway) {
  Overlay overlay(layer.host);
  // A throwaway overlay leaves a mark there that fails the next mount.
  sys::remove_tree(layer.work());
  sys::make_private_directories(layer.work());
  struct stat status{};
  // Without such attributes the kernel mounts all the same, and cannot replace a directory.
  if (::setxattr(layer.work().c_str(), "user.devbox", "", 0, 0) < 0 ||
      ::stat(layer.host.c_str(), &status) < 0 ||
      ::chmod(layer.upper().c_str(), status.st_mode & ACCESSPERMS) < 0) {
    overlay.fail();
  }
  const std::string own = sys::is_present(layer.lower()) ? overlay.name(layer.lower()) + ':' : "";
  overlay.mount(fmt::format("lowerdir={}{},upperdir={},workdir={}{}", own, overlay.name(lower),
                            overlay.name(layer.upper()), overlay.name(layer.work()),
                            throwaway ? ",volatile" : ""));
  // The kernel falls back to a read-only mount if it cannot use the work directory.
  if (::access(layer.host.c_str(), W_OK) < 0 && errno == EROFS) overlay.fail();
}

}  // namespace

std::string within(int user_namespace, std::initializer_list<int> also_kept,
                   const std::function<std::string()>& work) {
  const sys::Descriptor result = sys::memory_file({});
  std::vector<int> kept(also_kept);
  kept.insert(kept.end(), {user_namespace, result.get()});
  sys::ForkedChild({"devbox-fork", "the work on the fork", kept}, [&] {
    sys::checked(::setns(user_namespace, CLONE_NEWUSER), "cannot enter the run's user namespace");
    if (!sys::write_all(result.get(), work())) sys::throw_errno("cannot pass on a result");
  }).join();
  ::lseek(result.get(), 0, SEEK_SET);
  return sys::read_all(result.get(), SIZE_MAX).value_or("");
}

void mount_overlays(int mount_namespace, const std::vector<Layer>& layers,
                    const std::function<sys::Path(const Layer&)>& lower, bool throwaway) {
  // The /proc there is of a pid namespace that lacks this process.
  const sys::Descriptor proc = open_directory("/proc");
  if (::setns(mount_namespace, CLONE_NEWNS) < 0 || ::fchdir(proc.get()) < 0) {
    sys::throw_errno("cannot enter the run's mount namespace");
  }
  for (const Layer& layer : layers) mount_writable(layer, lower(layer), throwaway);
}

void override_own_modes() {
  const std::pair<const char*, std::string> settings[] = {
      {"/proc/self/setgroups", "deny"},
      {"/proc/self/uid_map", fmt::format("{0} {0} 1", ::geteuid())},
      {"/proc/self/gid_map", fmt::format("{0} {0} 1", ::getegid())}};
  if (::geteuid() == 0 || ::unshare(CLONE_NEWUSER) < 0) return;
  for (const auto& [path, value] : settings) {
    const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_WRONLY, sys::Links::follow);
    if (!sys::write_all(file.get(), value)) return;
  }
}

}  // namespace devbox::workspace::fork
