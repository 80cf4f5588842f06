#include "sandbox/fork/overlay.hpp"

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
#include "sys/process.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::fork {
namespace {

sys::Descriptor open_directory(const sys::Path& path) {
  auto directory = sys::open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, sys::Links::refuse);
  if (!directory) sys::throw_errno("cannot open " + path.native());
  return directory;
}

/// A result, or a cause and a remedy with a NUL between them.
std::string attempt(int user_namespace, const std::function<std::string()>& work) {
  try {
    sys::checked(::setns(user_namespace, CLONE_NEWUSER), "cannot enter the run's user namespace");
    return work();
  } catch (const sys::Error& error) {
    return std::string(error.what()) + '\0' + error.remedy();
  } catch (const std::exception& error) {
    return std::string(error.what()) + '\0';
  }
}

/// One overlay. Its directories go by descriptor, which spares their paths the escaping of commas
/// and colons.
class Overlay {
 public:
  /// `proc` leads to a /proc that has this process.
  Overlay(const sys::Path& target, std::string proc) : target_(target), proc_(std::move(proc)) {}

  std::string name(const sys::Path& directory) {
    return fmt::format("{}self/fd/{}", proc_, open_.emplace_back(open_directory(directory)).get());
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
  std::string proc_;
  std::vector<sys::Descriptor> open_;
};

/// The current directory is the host's /proc.
void mount_writable(const Layer& layer, bool throwaway) {
  Overlay overlay(layer.host, "");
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
  const bool shielded = ::access(layer.shield().c_str(), F_OK) == 0;
  overlay.mount(fmt::format("lowerdir={}{},upperdir={},workdir={}{}",
                            shielded ? overlay.name(layer.shield()) + ':' : "",
                            overlay.name(layer.host), overlay.name(layer.upper()),
                            overlay.name(layer.work()), throwaway ? ",volatile" : ""));
  // The kernel falls back to a read-only mount if it cannot use the work directory.
  if (::access(layer.host.c_str(), W_OK) < 0 && errno == EROFS) overlay.fail();
}

}  // namespace

std::string within(int user_namespace, const std::function<std::string()>& work) {
  sys::Pipe pipe = sys::make_pipe();
  const pid_t pid = sys::checked(::fork(), "cannot start a process");
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::_exit(sys::write_all(pipe.write.get(), attempt(user_namespace, work)) ? 0 : 1);
  }
  sys::Child child(pid);
  pipe.write.reset();
  const auto reply = sys::read_all(pipe.read.get(), SIZE_MAX);
  if (child.wait() != 0 || !reply) throw sys::Error("the work on the fork ended unexpectedly");
  const auto parts = sys::split(*reply, '\0');
  if (parts.size() > 1) throw sys::Error(std::string(parts[0]), std::string(parts[1]));
  return *reply;
}

void mount_overlays(int mount_namespace, const std::vector<Layer>& layers, bool throwaway) {
  // The /proc there is of a pid namespace that lacks this process.
  const sys::Descriptor proc = open_directory("/proc");
  if (::setns(mount_namespace, CLONE_NEWNS) < 0 || ::fchdir(proc.get()) < 0) {
    sys::throw_errno("cannot enter the run's mount namespace");
  }
  for (const Layer& layer : layers) mount_writable(layer, throwaway);
}

View::View(const std::vector<Layer>& layers) {
  if (::unshare(CLONE_NEWNS) < 0 || ::mount("", "/", "", MS_REC | MS_SLAVE, nullptr) < 0) {
    sys::throw_errno("cannot make a mount namespace to check the fork in", "see: devbox doctor");
  }
  for (const Layer& layer : layers) {
    Overlay overlay(layer.host, "/proc/");
    overlay.mount(
        fmt::format("lowerdir={}:{}", overlay.name(layer.upper()), overlay.name(layer.host)));
    mounted_.push_back(layer.host);
  }
}

View::~View() {
  for (const sys::Path& path : mounted_) ::umount2(path.c_str(), MNT_DETACH);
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

}  // namespace devbox::sandbox::fork
