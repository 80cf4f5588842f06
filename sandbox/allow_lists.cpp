#include "sandbox/allow_lists.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <map>
#include <vector>

#include "sandbox/step.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

// clang-format off
constexpr std::initializer_list<int> harmless = {
    // Descriptors that it holds.
    SCMP_SYS(recvfrom), SCMP_SYS(sendto), SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(epoll_wait),
    SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_ctl), SCMP_SYS(recvmsg), SCMP_SYS(sendmsg),
    SCMP_SYS(recv), SCMP_SYS(send), SCMP_SYS(readv), SCMP_SYS(writev), SCMP_SYS(splice),
    SCMP_SYS(close), SCMP_SYS(accept4), SCMP_SYS(connect), SCMP_SYS(shutdown),
    SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(getsockname), SCMP_SYS(getpeername),
    SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(epoll_create1), SCMP_SYS(eventfd2), SCMP_SYS(pipe2),
    // Time and chance.
    SCMP_SYS(timerfd_create), SCMP_SYS(timerfd_settime), SCMP_SYS(timerfd_settime64),
    SCMP_SYS(clock_gettime), SCMP_SYS(clock_gettime64), SCMP_SYS(gettimeofday), SCMP_SYS(time),
    SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep), SCMP_SYS(getrandom),
    // Memory.
    SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mmap2), SCMP_SYS(munmap), SCMP_SYS(mremap),
    SCMP_SYS(mprotect), SCMP_SYS(madvise),
    SCMP_SYS(sysinfo),  // Before glibc 2.37, qsort uses its result unchecked.
    // Its own threads.
    SCMP_SYS(futex), SCMP_SYS(futex_time64), SCMP_SYS(set_robust_list), SCMP_SYS(rseq),
    SCMP_SYS(sched_yield), SCMP_SYS(sched_getaffinity), SCMP_SYS(getpid), SCMP_SYS(gettid),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigreturn),
    SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall), SCMP_SYS(exit), SCMP_SYS(exit_group),
    // What the loader and OpenSSL ask before they read a library or a certificate.
    SCMP_SYS(pread64), SCMP_SYS(lseek), SCMP_SYS(_llseek), SCMP_SYS(stat), SCMP_SYS(fstat),
    SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(getuid), SCMP_SYS(geteuid), SCMP_SYS(getgid),
    SCMP_SYS(getegid), SCMP_SYS(getrlimit), SCMP_SYS(ugetrlimit),
};

constexpr std::initializer_list<int> on_files = {
    SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(openat2), SCMP_SYS(close_range),
    SCMP_SYS(memfd_create), SCMP_SYS(getdents64), SCMP_SYS(pwrite64), SCMP_SYS(pwritev),
    SCMP_SYS(pwritev2), SCMP_SYS(copy_file_range), SCMP_SYS(fallocate), SCMP_SYS(truncate),
    SCMP_SYS(ftruncate), SCMP_SYS(fsync), SCMP_SYS(fdatasync), SCMP_SYS(flock),
    SCMP_SYS(lstat), SCMP_SYS(fstatfs), SCMP_SYS(access), SCMP_SYS(faccessat),
    SCMP_SYS(faccessat2), SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(mkdir),
    SCMP_SYS(mkdirat), SCMP_SYS(mknodat), SCMP_SYS(symlinkat), SCMP_SYS(linkat), SCMP_SYS(unlink),
    SCMP_SYS(unlinkat), SCMP_SYS(rename), SCMP_SYS(renameat), SCMP_SYS(renameat2), SCMP_SYS(chmod),
    SCMP_SYS(fchmod), SCMP_SYS(fchmodat), SCMP_SYS(utimensat), SCMP_SYS(getxattr),
    SCMP_SYS(listxattr), SCMP_SYS(setxattr), SCMP_SYS(removexattr), SCMP_SYS(name_to_handle_at),
    SCMP_SYS(fanotify_init), SCMP_SYS(fanotify_mark), SCMP_SYS(pidfd_open),
    SCMP_SYS(sendfile), SCMP_SYS(flistxattr), SCMP_SYS(fgetxattr), SCMP_SYS(fsetxattr),
};
// clang-format on

/// The lower half of an argument, which is all that the kernel reads of those tested here.
struct Condition {
  unsigned argument;
  std::uint32_t value;
  std::uint32_t mask = ~0U;
};

using Program = std::vector<sock_filter>;

constexpr sock_filter allowance = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
constexpr sock_filter refusal = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);

sock_filter load(std::size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}

/// Appends `body`, to be run if the loaded word is `BPF_JEQ` or `BPF_JGE` to `value`.
void append_if(Program& program, std::uint16_t test, std::uint32_t value, const Program& body) {
  if (body.size() > UINT8_MAX) throw std::length_error("a jump in the filter is too long");
  program.push_back({static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), 0,
                     static_cast<std::uint8_t>(body.size()), value});
  // Not `insert`, in which g++ 14 wrongly sees an overflow.
  std::ranges::copy(body, std::back_inserter(program));
}

/// An allow-list in classic BPF. libseccomp would take longer to compile it than the rest of the
/// proxy takes to start.
class AllowList {
 public:
  /// A call may be allowed under several sets of conditions.
  void allow(int call, std::initializer_list<Condition> conditions = {}) {
    if (call < 0) return;  // This architecture has no such call.
    constexpr unsigned lower_half = std::endian::native == std::endian::little ? 0 : 4;
    Program body{allowance};
    for (const auto& [argument, value, mask] : conditions) {
      Program test{
          load(offsetof(seccomp_data, args) + sizeof(std::uint64_t) * argument + lower_half),
          BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask)};
      append_if(test, BPF_JEQ, value, body);
      body = std::move(test);
    }
    Program& verdict = verdicts_[call];
    if (verdict.empty() && conditions.size() > 0) verdict = {refusal};
    verdict.insert(verdict.begin(), body.begin(), body.end());
  }

  void apply() const {
    Program code{load(offsetof(seccomp_data, arch)),
                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ::seccomp_arch_native(), 1, 0), refusal,
                 load(offsetof(seccomp_data, nr))};
    append_search(code, verdicts_.begin(), verdicts_.end());
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    // Without the second flag, kernels before 5.16 slow the process down against speculation.
    constexpr unsigned flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        ::syscall(SCMP_SYS(seccomp), SECCOMP_SET_MODE_FILTER, flags, &program) != 0) {
      const std::string cause = ::strerror(errno);
      throw StepError(Step::seccomp, "cannot apply seccomp to a process of devbox: " + cause);
    }
  }

 private:
  using Verdicts = std::map<int, Program>;

  /// A binary search, since the kernel runs the program for every call number when it takes it.
  static void append_search(Program& program, Verdicts::const_iterator first,
                            Verdicts::const_iterator last) {
    if (const auto count = std::distance(first, last); count > 8) {
      const auto middle = std::next(first, count / 2);
      Program upper;
      append_search(upper, middle, last);
      append_if(program, BPF_JGE, middle->first, upper);
      return append_search(program, first, middle);
    }
    for (; first != last; ++first) append_if(program, BPF_JEQ, first->first, first->second);
    program.push_back(refusal);
  }

  Verdicts verdicts_;
};

void allow_basics(AllowList& list) {
  for (const int call : harmless) list.allow(call);
  // Threads, and no process or namespace. The flags of clone3 lie where no filter can read them.
  constexpr std::uint32_t of_threads = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                       CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
                                       CLONE_CHILD_CLEARTID;
#ifdef __s390__
  constexpr unsigned clone_flags = 1;
#else
  constexpr unsigned clone_flags = 0;
#endif
  list.allow(SCMP_SYS(clone), {{clone_flags, CLONE_THREAD, ~of_threads}});
  list.allow(SCMP_SYS(tgkill), {{0, static_cast<std::uint32_t>(::getpid())}});
  list.allow(SCMP_SYS(prlimit64), {{0, 0}});
}

}  // namespace

void keep_only_proxy_calls() {
  AllowList list;
  allow_basics(list);

  // No Unix socket: the session bus, Docker and devbox's control socket all run programs.
  for (const std::uint32_t family : {AF_INET, AF_INET6}) {
    list.allow(
        SCMP_SYS(socket),
        {{0, family}, {1, SOCK_STREAM, ~std::uint32_t{SOCK_NONBLOCK | SOCK_CLOEXEC}}, {2, 0}});
  }
  // Not F_SETOWN, which aims signals at another process.
  for (const std::uint32_t command : {F_GETFL, F_SETFL, F_SETFD, F_OFD_SETLK, F_SETPIPE_SZ}) {
    list.allow(SCMP_SYS(fcntl), {{1, command}});
    list.allow(SCMP_SYS(fcntl64), {{1, command}});
  }
  for (const std::uint32_t request : {FIONBIO, FIONREAD}) {
    list.allow(SCMP_SYS(ioctl), {{1, request}});
  }

  constexpr std::uint32_t changing = O_ACCMODE | O_CREAT | O_TRUNC;
  list.allow(SCMP_SYS(open), {{1, O_RDONLY, changing}});
  list.allow(SCMP_SYS(openat), {{2, O_RDONLY, changing}});

  list.apply();
}

void keep_only_file_calls() {
  AllowList list;
  allow_basics(list);
  for (const int call : on_files) list.allow(call);
  for (const std::uint32_t command : {F_GETFL, F_SETFL, F_SETFD, F_DUPFD_CLOEXEC, F_OFD_SETLK,
                                      F_OFD_GETLK, F_SETLEASE, F_SETPIPE_SZ}) {
    list.allow(SCMP_SYS(fcntl), {{1, command}});
  }
  list.allow(SCMP_SYS(unshare), {{0, CLONE_FILES}});
  // Only to see whether a process exists.
  list.allow(SCMP_SYS(kill), {{1, 0}});
  list.apply();
}

}  // namespace devbox::sandbox
