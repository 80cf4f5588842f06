// The engine needs more users than the one of the sandbox, so its user namespace is a sibling of
// the sandbox's. All else comes from the sandbox: a copy of its mounts, which the kernel locks, its
// network, its filters and its cgroup. The kernel allows it no pid namespace within the sandbox's,
// so it has one beside that.

#include "sandbox/containers/start.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "sandbox/containers/paths.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/message.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::containers {
namespace {

/// A map that passes on each id of the map at `path` as it is.
std::string identity_map(const char* path) {
  const std::string own = sys::kernel_setting(path);
  std::string map;
  for (const std::string_view line : sys::split(own, '\n')) {
    auto fields = sys::split(line, ' ');
    std::erase(fields, "");
    map += fmt::format("{0} {0} {1}\n", fields.at(0), fields.at(2));
  }
  return map;
}

void mount(const char* type, const char* target, unsigned long flags, const char* options) {
  sys::checked(::mount(type, target, type, flags | MS_NOSUID | MS_NODEV, options),
               fmt::format("cannot mount {}", target));
}

/// Without no_new_privs, which the namespace's root does not need: sudo works in a container, and
/// leads to that root at most.
void confine(const EngineStart& start) {
  ::lseek(start.seccomp_filter.get(), 0, SEEK_SET);
  std::string filter = sys::read_all(start.seccomp_filter.get(), SIZE_MAX).value_or("");
  const sock_fprog program{static_cast<unsigned short>(filter.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(filter.data())};
  sys::checked(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program),
               "cannot apply seccomp");
  if (!start.landlock_ruleset) return;
  sys::checked(::syscall(SYS_landlock_restrict_self, start.landlock_ruleset.get(), 0),
               "cannot apply Landlock");
}

[[noreturn]] void become_engine(const EngineStart& start) {
  mount("proc", "/proc", MS_NOEXEC, nullptr);
  // devbox answers once this process is in the run's cgroup, where its namespace has to start.
  char go = 0;
  if (!sys::send_message(start.progress.get(), "+",
                         std::array{sys::make_socket_pair().first.get(),
                                    ::open("/proc", O_RDONLY | O_DIRECTORY)}) ||
      ::read(start.progress.get(), &go, 1) != 1) {
    ::_exit(1);
  }
  sys::checked(::unshare(CLONE_NEWCGROUP), "cannot make a cgroup namespace");
  mount("tmpfs", state_directory, 0, "mode=0711");
  // podman refuses to start without one, though it is to use none.
  mount("cgroup2", "/sys/fs/cgroup", MS_RDONLY | MS_NOEXEC, nullptr);
  ::setsid();
  confine(start);
  ::dup2(start.progress.get(), progress_socket);
  ::fcntl(progress_socket, F_SETFD, 0);
  sys::checked(::close_range(progress_socket + 1, ~0U, 0), "cannot close descriptors");
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  // This memory and these variables are a copy of devbox's.
  ::execle(engine_program, engine_program, nullptr, std::array<char*, 1>{}.data());
  sys::throw_errno("cannot start the engine");
}

}  // namespace

void run_engine(EngineStart start) try {
  ::dup2(start.errors.get(), STDERR_FILENO);
  const std::string users = identity_map("/proc/self/uid_map");
  const std::string groups = identity_map("/proc/self/gid_map");
  sys::Descriptor processes = sys::open_at(AT_FDCWD, "/proc", O_PATH, sys::Links::refuse);
  sys::checked(::setns(start.sandbox_init.get(), CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS),
               "cannot enter the sandbox");
  // Otherwise the engine's maps in /proc are root's.
  ::prctl(PR_SET_DUMPABLE, 1);
  sys::Pipe mapped = sys::make_pipe();
  constexpr long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | SIGCHLD;
  const long pid = sys::checked(::syscall(SYS_clone, flags, nullptr, nullptr, nullptr, 0),
                                "cannot make the engine's namespaces");
  if (pid == 0) {
    mapped.write.reset();
    if (sys::read_all(mapped.read.get(), 1) != "+") ::_exit(1);
    become_engine(start);
  }
  sys::Child engine(static_cast<pid_t>(pid));
  ::prctl(PR_SET_DUMPABLE, 0);
  sys::checked(::fchdir(processes.get()), "cannot enter /proc");
  sys::set_kernel_setting(fmt::format("{}/uid_map", pid), users);
  sys::set_kernel_setting(fmt::format("{}/gid_map", pid), groups);
  if (!sys::write_all(mapped.write.get(), "+")) return;
  mapped = {};
  start = {};
  engine.wait();
} catch (const sys::Error& error) {
  ::_exit(sys::write_all(STDERR_FILENO, error.what()) ? 1 : 2);
}

}  // namespace devbox::sandbox::containers
