#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <future>
#include <thread>

#include "sandbox/allow_lists.hpp"
#include "sandbox/landlock.hpp"
#include "sys/process.hpp"
#include "tests/scratch.hpp"

namespace devbox::sandbox {
namespace {

/// Runs `attempt` in a child, and returns its errno, or 0 if it succeeds.
int error_of(const std::function<long()>& attempt) {
  const pid_t pid = ::fork();
  if (pid == 0) ::_exit(attempt() < 0 ? errno : 0);
  return sys::Child(pid).wait();
}

int filtered(const std::function<long()>& attempt) {
  return error_of([&] {
    keep_only_proxy_calls();
    return attempt();
  });
}

TEST_CASE("a proxy can start threads and open TCP sockets") {
  CHECK(filtered([] { return std::async(std::launch::async, [] { return 0; }).get(); }) == 0);
  CHECK(filtered([] { return ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0); }) == 0);
  CHECK(filtered([] { return ::fcntl(::socket(AF_INET, SOCK_STREAM, 0), F_SETFL, 0); }) == 0);
  CHECK(filtered([] { return ::raise(SIGUSR1); }) == 128 + SIGUSR1);
}

TEST_CASE("a proxy cannot start a program, a process or a namespace") {
  CHECK(filtered([] { return ::execl("/bin/true", "true", nullptr); }) == ENOSYS);
  CHECK(filtered([] { return ::syscall(SYS_execveat, -1, "/bin/true", 0, 0, 0); }) == ENOSYS);
  CHECK(filtered([] { return ::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }) == ENOSYS);
  CHECK(filtered([] { return ::syscall(SYS_clone, CLONE_THREAD | CLONE_NEWNET, 0); }) == ENOSYS);
  CHECK(filtered([] { return ::syscall(SYS_clone3, 0, 0); }) == ENOSYS);
  CHECK(filtered([] { return ::unshare(CLONE_NEWUSER); }) == ENOSYS);
  CHECK(filtered([] { return ::syscall(SYS_io_uring_setup, 0, 0); }) == ENOSYS);
}

TEST_CASE("a proxy cannot act on another process, or outlive its own") {
  const pid_t other = ::getpid();
  CHECK(filtered([&] { return ::kill(other, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::tgkill(other, other, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::ptrace(PTRACE_SEIZE, other, 0, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::syscall(SYS_process_vm_writev, other, 0, 0, 0, 0, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::syscall(SYS_pidfd_open, other, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::syscall(SYS_prlimit64, other, 0, 0, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::fcntl(-1, F_SETOWN, other); }) == ENOSYS);
  CHECK(filtered([] { return ::ioctl(-1, TIOCSTI, "x"); }) == ENOSYS);
  CHECK(filtered([] { return ::syscall(SYS_prctl, PR_SET_PDEATHSIG, 0); }) == ENOSYS);
}

TEST_CASE("a proxy gets no other kind of socket, and cannot listen") {
  for (const int family : {AF_UNIX, AF_NETLINK, AF_VSOCK, AF_PACKET})
    CHECK(filtered([&] { return ::socket(family, SOCK_STREAM, 0); }) == ENOSYS);
  CHECK(filtered([] { return ::socket(AF_INET, SOCK_DGRAM, 0); }) == ENOSYS);
  CHECK(filtered([] { return ::socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP); }) == ENOSYS);
  CHECK(filtered([] {
          return ::socketpair(AF_UNIX, SOCK_DGRAM, 0, std::array<int, 2>().data());
        }) == ENOSYS);
  CHECK(filtered([] { return ::listen(-1, 1); }) == ENOSYS);
}

TEST_CASE("a proxy changes no file, even without Landlock") {
  const tests::Scratch scratch;
  const std::string file = scratch.write("file", "text");
  const std::string other = scratch.path() / "other";
  CHECK(filtered([&] { return ::open(file.c_str(), O_RDONLY | O_CLOEXEC); }) == 0);
  for (const int flags : {O_WRONLY, O_RDWR, O_RDONLY | O_TRUNC, O_RDONLY | O_CREAT})
    CHECK(filtered([&] { return ::open(file.c_str(), flags, 0600); }) == ENOSYS);
  CHECK(filtered([&] { return ::syscall(SYS_openat2, AT_FDCWD, file.c_str(), 0, 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::truncate(file.c_str(), 0); }) == ENOSYS);
  CHECK(filtered([&] { return ::chmod(file.c_str(), 0777); }) == ENOSYS);
  CHECK(filtered([&] { return ::unlink(file.c_str()); }) == ENOSYS);
  CHECK(filtered([&] { return ::rename(file.c_str(), other.c_str()); }) == ENOSYS);
  CHECK(filtered([&] { return ::symlink(file.c_str(), other.c_str()); }) == ENOSYS);
  CHECK(filtered([&] { return ::mkdir(other.c_str(), 0700); }) == ENOSYS);
  CHECK(sys::read_file(file, 10, sys::Links::follow) == "text");
}

TEST_CASE("the filter covers a thread that was there before") {
  CHECK(error_of([] {
          std::promise<void> applied;
          auto earlier = std::async(std::launch::async, [&] {
            applied.get_future().wait();
            return ::socket(AF_UNIX, SOCK_STREAM, 0) < 0 ? errno : 0;
          });
          keep_only_proxy_calls();
          applied.set_value();
          errno = earlier.get();
          return -1;
        }) == ENOSYS);
}

TEST_CASE("under Landlock only the granted files can be read") {
  const tests::Scratch scratch;
  const auto granted = scratch.write("system/library", "text");
  const auto secret = scratch.write("home/key", "text");
  std::filesystem::create_symlink(secret, scratch.path() / "system/link");
  const auto opening = [&](const sys::Path& path, int flags = O_RDONLY) {
    return error_of([&] {
      keep_only_reading({scratch.path() / "system", scratch.path() / "absent"});
      return ::open(path.c_str(), flags);
    });
  };
  CHECK(opening(granted) == 0);
  CHECK(opening(granted, O_WRONLY) == EACCES);
  CHECK(opening(secret) == EACCES);
  CHECK(opening(secret.parent_path()) == EACCES);
  CHECK(opening(scratch.path() / "system/link") == EACCES);
  CHECK(opening(fmt::format("/proc/{}/root{}", ::getpid(), granted.native())) == EACCES);
}

}  // namespace
}  // namespace devbox::sandbox
