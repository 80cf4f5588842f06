#include "sandbox/seccomp.hpp"

#include <fcntl.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <initializer_list>
#include <memory>

#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

/// These answer as on a kernel built without them, which their users know how to do without.
constexpr std::initializer_list<int> absent = {
    SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register),
    SCMP_SYS(keyctl),         SCMP_SYS(add_key),        SCMP_SYS(request_key),
    SCMP_SYS(userfaultfd),    SCMP_SYS(fanotify_init),  SCMP_SYS(modify_ldt),
    SCMP_SYS(uselib),         SCMP_SYS(clone3),
};

constexpr std::initializer_list<int> forbidden = {
    SCMP_SYS(bpf),         SCMP_SYS(perf_event_open), SCMP_SYS(open_by_handle_at),
    SCMP_SYS(syslog),      SCMP_SYS(quotactl),        SCMP_SYS(acct),
    SCMP_SYS(kexec_load),  SCMP_SYS(kexec_file_load), SCMP_SYS(reboot),
    SCMP_SYS(init_module), SCMP_SYS(finit_module),    SCMP_SYS(delete_module),
    SCMP_SYS(swapon),      SCMP_SYS(swapoff),         SCMP_SYS(iopl),
    SCMP_SYS(ioperm),
};

constexpr std::initializer_list<int> tracing = {SCMP_SYS(ptrace), SCMP_SYS(process_vm_readv),
                                                SCMP_SYS(process_vm_writev), SCMP_SYS(pidfd_getfd)};

void check(int result) {
  errno = -result;
  if (result < 0) sys::throw_errno("cannot build the seccomp filter");
}

/// The kernel reads these arguments as 32 bits, whatever stands in the upper half.
scmp_arg_cmp is(unsigned argument, scmp_datum_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value};
}

void refuse(scmp_filter_ctx filter, int call, int error,
            std::initializer_list<scmp_arg_cmp> conditions = {}) {
  check(::seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call, conditions.size(),
                                 conditions.begin()));
}

/// AF_VSOCK, for one, reaches a virtual machine's host from any network namespace.
void refuse_rare_sockets(scmp_filter_ctx filter) {
  for (const int call : {SCMP_SYS(socket), SCMP_SYS(socketpair)}) {
    refuse(filter, call, EAFNOSUPPORT, {{0, SCMP_CMP_GT, AF_NETLINK}});
  }
  for (int family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) refuse(filter, SCMP_SYS(socket), EAFNOSUPPORT, {is(0, family)});
  }
  // A nested user namespace would otherwise open these to the sandbox.
  for (const int protocol : {NETLINK_NETFILTER, NETLINK_XFRM}) {
    refuse(filter, SCMP_SYS(socket), EPROTONOSUPPORT, {is(0, AF_NETLINK), is(2, protocol)});
  }
  // Its arguments lie in memory, where no filter can read them.
  refuse(filter, SCMP_SYS(socketcall), EAFNOSUPPORT, {is(0, SYS_SOCKET)});
}

/// x_tables, ipset and IPVS are set up through options of any IP socket, and not through netlink.
void refuse_firewall_options(scmp_filter_ctx filter) {
  struct Options {
    int level;
    scmp_datum_t first;
    scmp_datum_t count;  ///< A power of two that divides `first`.
  };
  // iptables, ipset, arptables, ebtables, IPVS; ip6tables, around two options of IPv6 itself.
  constexpr Options ranges[] = {{SOL_IP, 64, 4},  {SOL_IP, 83, 1},    {SOL_IP, 96, 4},
                                {SOL_IP, 128, 4}, {SOL_IP, 1152, 16}, {SOL_IPV6, 64, 2},
                                {SOL_IPV6, 68, 2}};
  for (const int call : {SCMP_SYS(getsockopt), SCMP_SYS(setsockopt)}) {
    for (const auto& [level, first, count] : ranges) {
      refuse(filter, call, EPERM,
             {is(1, level), {2, SCMP_CMP_MASKED_EQ, 0x100000000 - count, first}});
    }
  }
  for (const int call : {SYS_GETSOCKOPT, SYS_SETSOCKOPT}) {
    refuse(filter, SCMP_SYS(socketcall), EPERM, {is(0, call)});
  }
}

}  // namespace

sys::Descriptor seccomp_filter(bool allow_tracing) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> owner(::seccomp_init(SCMP_ACT_ALLOW),
                                                               ::seccomp_release);
  scmp_filter_ctx filter = owner.get();
  check(::seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
  if (::seccomp_arch_native() == SCMP_ARCH_X86_64) check(::seccomp_arch_add(filter, SCMP_ARCH_X86));

  for (const int call : absent) refuse(filter, call, ENOSYS);
  for (const int call : forbidden) refuse(filter, call, EPERM);
  if (!allow_tracing) {
    for (const int call : tracing) refuse(filter, call, EPERM);
  }
  for (const int request : {TIOCSTI, TIOCLINUX, TIOCSETD}) {
    refuse(filter, SCMP_SYS(ioctl), EPERM, {is(1, request)});
  }
  // A lease would keep the host's programs from opening a file.
  for (const int call : {SCMP_SYS(fcntl), SCMP_SYS(fcntl64)}) {
    refuse(filter, call, EINVAL, {is(1, F_SETLEASE)});
  }
  refuse_rare_sockets(filter);
  refuse_firewall_options(filter);

  sys::Descriptor file = sys::memory_file({});
  check(::seccomp_export_bpf(filter, file.get()));
  return file;
}

}  // namespace devbox::sandbox
