#include "sandbox/guard/tripwire.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <memory>

#include "sandbox/step.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

#ifdef SYS_unlink
constexpr std::array removal_calls{SYS_unlink, SYS_rmdir};
constexpr int path_argument = 0;
#else
constexpr std::array removal_calls{SYS_unlinkat};
constexpr int path_argument = 1;
#endif

void check(int result) {
  if (result >= 0) return;
  throw StepError(Step::seccomp,
                  std::string("cannot build the guard's seccomp filter: ") + ::strerror(-result));
}

bool is_git(unsigned process) {
  const sys::Descriptor file(
      ::open(fmt::format("/proc/{}/comm", process).c_str(), O_RDONLY | O_CLOEXEC));
  return sys::read_all(file.get(), 64) == "git\n";
}

sys::Path removed_by(const seccomp_notif& call) {
  if (!is_git(call.pid)) return {};
  std::array<char, PATH_MAX + 1> name{};
  const sys::Descriptor memory(
      ::open(fmt::format("/proc/{}/mem", call.pid).c_str(), O_RDONLY | O_CLOEXEC));
  const auto address = static_cast<off_t>(call.data.args[path_argument]);
  if (::pread(memory.get(), name.data(), PATH_MAX, address) <= 0) return {};
  std::error_code error;
  const sys::Path base =
      std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", call.pid), error);
  return (base / name.data()).lexically_normal();
}

}  // namespace

sys::Descriptor tripwire_filter(bool removals) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> owner(::seccomp_init(SCMP_ACT_ALLOW),
                                                               ::seccomp_release);
  scmp_filter_ctx filter = owner.get();
  // The sandbox's main filter refuses other architectures and clone3, whose flags lie in memory.
  check(::seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
  if (removals) {
    const scmp_arg_cmp relative{0, SCMP_CMP_MASKED_EQ, 0xffffffff, static_cast<unsigned>(AT_FDCWD)};
    for (const int call : removal_calls) {
      check(::seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, call, path_argument, &relative));
    }
  }
  if (::seccomp_arch_native() == SCMP_ARCH_X86_64) check(::seccomp_arch_add(filter, SCMP_ARCH_X86));
  const scmp_arg_cmp nests{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER};
  for (const int call : {SCMP_SYS(unshare), SCMP_SYS(clone)}) {
    check(::seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, call, 1, &nests));
  }
  sys::Descriptor file = sys::memory_file({});
  check(::seccomp_export_bpf(filter, file.get()));
  return file;
}

void answer_tripwire(int listener, const std::function<void(const Trip&)>& handle) {
  seccomp_notif call{};
  if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) return;
  const bool removes = call.data.arch == ::seccomp_arch_native() &&
                       std::count(removal_calls.begin(), removal_calls.end(), call.data.nr) > 0;
  handle(removes ? Trip{.removed = removed_by(call)} : Trip{.nests = true});
  seccomp_notif_resp reply{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

}  // namespace devbox::sandbox
