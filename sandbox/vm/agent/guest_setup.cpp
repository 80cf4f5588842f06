#include "sandbox/vm/agent/guest_setup.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#include <algorithm>

#include "netfw/guest.hpp"
#include "sandbox/init/run.hpp"
#include "sandbox/vm/link/poller.hpp"
#include "sys/error.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox::vm {
namespace {

using sys::Path;
using Kind = GuestMount::Kind;

constexpr unsigned long plain = MS_NOSUID | MS_NODEV;

void mount_new(const char* type, const Path& target, unsigned long flags, const char* options = "",
               const char* source = nullptr) {
  std::filesystem::create_directories(target);
  sys::checked(::mount(source != nullptr ? source : type, target.c_str(), type, flags, options),
               "cannot mount " + target.native());
}

void bind_mount(const Path& source, const Path& target) {
  const auto attempt = [&] { return ::mount(source.c_str(), target.c_str(), "", MS_BIND, ""); };
  if (attempt() == 0) return;
  // In the guest's own scratch space there is nothing to mount on yet.
  std::filesystem::create_directories(target.parent_path());
  if (std::filesystem::is_directory(source)) ::mkdir(target.c_str(), 0755);
  ::mknod(target.c_str(), S_IFREG, 0);
  sys::checked(attempt(), "cannot mount " + target.native());
}

void make_devices(const Path& at) {
  mount_new("tmpfs", at, MS_NOSUID, "mode=755");
  struct Device {
    const char* name;
    unsigned major;
    unsigned minor;
  };
  for (const auto& [name, major, minor] : {Device{"null", 1, 3},
                                           {"zero", 1, 5},
                                           {"full", 1, 7},
                                           {"random", 1, 8},
                                           {"urandom", 1, 9},
                                           {"tty", 5, 0}}) {
    sys::checked(::mknod((at / name).c_str(), S_IFCHR | 0666, ::makedev(major, minor)),
                 "cannot make a device");
  }
  for (const auto& [name, text] : {std::pair{"fd", "/proc/self/fd"},
                                   {"stdin", "fd/0"},
                                   {"stdout", "fd/1"},
                                   {"stderr", "fd/2"},
                                   {"ptmx", "pts/ptmx"}}) {
    std::filesystem::create_symlink(text, at / name);
  }
  ::mkdir((at / "shm").c_str(), 01777);
  mount_new("devpts", at / "pts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620");
}

void add_mount(const GuestMount& mount) {
  const std::string& path = mount.target.native();
  const Path target = "/tree" + path;
  switch (mount.kind) {
    case Kind::cached: return bind_mount("/cached" + path, target);
    case Kind::live: return bind_mount("/live" + path, target);
    case Kind::live_read_only:
      bind_mount("/live" + path, target);
      ::mount("", target.c_str(), "", MS_REMOUNT | MS_BIND | MS_RDONLY | plain, "");
      return;
    case Kind::link:
      std::filesystem::create_directories(target.parent_path());
      return std::filesystem::create_symlink(mount.text, target);
    case Kind::scratch: return mount_new("tmpfs", target, plain, "mode=1777");
    case Kind::devices: return make_devices(target);
    case Kind::processors: return bind_mount(path, target);
    case Kind::processes: return;  // Only the init can mount its own.
  }
}

sockaddr address(const char* text) {
  return std::bit_cast<sockaddr>(sockaddr_in{AF_INET, 0, {::inet_addr(text)}});
}

/// A kernel without IPv6 fails each step.
void start_ipv6() {
  const sys::Descriptor socket(::socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto device = static_cast<int>(::if_nametoindex("eth0"));
  in6_ifreq own{.ifr6_prefixlen = netfw::guest::prefix_bits_v6, .ifr6_ifindex = device};
  in6_rtmsg route{.rtmsg_flags = RTF_UP | RTF_GATEWAY, .rtmsg_ifindex = device};
  ::inet_pton(AF_INET6, netfw::guest::address_v6, &own.ifr6_addr);
  ::inet_pton(AF_INET6, netfw::guest::router_v6, &route.rtmsg_gateway);
  ::ioctl(socket.get(), SIOCSIFADDR, &own);
  ::ioctl(socket.get(), SIOCADDRT, &route);
}

sys::Descriptor limit_processes(std::uint64_t most) {
  // Nothing but this descriptor leads there afterwards.
  const Path root = "/dev/cgroup";
  ::umask(022);
  mount_new("cgroup2", root, plain);
  sys::set_kernel_setting(root / "cgroup.subtree_control", "+pids");
  std::filesystem::create_directory(root / "sandbox");
  // One more, for the init.
  sys::set_kernel_setting(root / "sandbox/pids.max", std::to_string(most + 1));
  sys::Descriptor cgroup = sys::open_at(AT_FDCWD, root / "sandbox", O_PATH, sys::Links::follow);
  ::umount2(root.c_str(), MNT_DETACH);
  ::rmdir(root.c_str());
  return cgroup;
}

void become_user(const Boot& boot) {
  const rlimit files{boot.descriptor_limit.first, boot.descriptor_limit.second};
  sys::try_kernel_setting("/proc/sys/fs/nr_open", std::to_string(files.rlim_max));
  ::setrlimit(RLIMIT_NOFILE, &files);
  ::umask(boot.mask);
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability) == 0;) ++capability;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  if (::setgid(boot.group) != 0 || ::setuid(boot.user) != 0 ||
      ::syscall(SYS_capset, &header, &none) != 0) {
    sys::throw_errno("cannot become the user");
  }
}

[[noreturn]] void become_init(const Boot& boot, int socket, int cgroup) {
  if (cgroup >= 0 && !sys::write_all(::openat(cgroup, "cgroup.procs", O_WRONLY), "0"))
    sys::throw_errno("cannot enter the cgroup");
  mount_new("proc", "/proc", plain | MS_NOEXEC);
  ::setsid();
  become_user(boot);
  ::dup2(socket, init::socket_number);
  const int null = ::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(null, stream);
  ::_exit(init::run());
}

}  // namespace

sys::Descriptor start_devices() {
  ::umask(0);
  for (const Path& module : sys::children_of("/modules")) {
    const auto file = sys::open_at(AT_FDCWD, module, O_RDONLY, sys::Links::follow);
    sys::checked(::syscall(SYS_finit_module, file.get(), "", 0), "cannot load " + module.native());
  }
  mount_new("devtmpfs", "/dev", MS_NOSUID);
  // The driver learns of the port, and then of its far end, some time after it is loaded.
  sys::Descriptor port;
  for (; !port || is_ready(port.get(), 0); ::usleep(500)) {
    // The name has the number of the virtio device, and there are few.
    for (char number = '0'; !port && number <= '9'; ++number)
      port.reset(::open(("/dev/vport" + std::string{number} + "p1").c_str(), O_RDWR | O_CLOEXEC));
  }
  return port;
}

void start_network() {
  const sys::Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto set = [&](unsigned long what, auto request) {
    sys::checked(::ioctl(socket.get(), what, &request), "cannot set up the network");
  };
  // Otherwise its IPv6 addresses could be used only after a second or two.
  mount_new("proc", "/proc", plain | MS_NOEXEC);
  sys::try_kernel_setting("/proc/sys/net/ipv6/conf/eth0/accept_dad", "0");
  set(SIOCSIFFLAGS, ifreq{{"lo"}, {.ifru_flags = IFF_UP}});
  set(SIOCSIFADDR, ifreq{{"eth0"}, {.ifru_addr = address(netfw::guest::address)}});
  set(SIOCSIFFLAGS, ifreq{{"eth0"}, {.ifru_flags = IFF_UP}});
  set(SIOCADDRT, rtentry{.rt_dst = address("0.0.0.0"),
                         .rt_gateway = address(netfw::guest::router),
                         .rt_genmask = address("0.0.0.0"),
                         .rt_flags = RTF_UP | RTF_GATEWAY});
  start_ipv6();
}

void start_processors() {
  mount_new("sysfs", "/sys", plain);
  for (int number = 1; sys::try_kernel_setting(
           "/sys/devices/system/cpu/cpu" + std::to_string(number) + "/online", "1");)
    ++number;
  ::mount("", "/sys", "", MS_REMOUNT | MS_BIND | MS_RDONLY | plain, "");
}

void enter_tree(const Boot& boot) {
  mount_new("virtiofs", "/cached", plain | MS_RDONLY, "", cached_share);
  mount_new("virtiofs", "/live", plain, "", live_share);
  bind_mount("/cached", "/tree");
  for (const GuestMount& mount : boot.plan.mounts) add_mount(mount);
  if (::chdir("/tree") != 0 || ::mount(".", "/", "", MS_MOVE, "") != 0 || ::chroot(".") != 0)
    sys::throw_errno("cannot enter the sandbox's tree");
  sys::checked(::sethostname(boot.host_name.data(), boot.host_name.size()), "cannot set the name");
}

GuestInit start_init(const Boot& boot) {
  auto [ours, theirs] = sys::make_socket_pair();
  GuestInit made{std::move(ours)};
  if (boot.plan.processes != 0) made.cgroup = limit_processes(boot.plan.processes);
  sys::checked(::unshare(CLONE_NEWPID), "cannot make a pid namespace");
  if (sys::checked(::fork(), "cannot start the init") == 0)
    become_init(boot, theirs.get(), made.cgroup.get());
  theirs.reset();

  const sys::Descriptor filter = sys::memory_file(boot.plan.filter);
  init::Message reply{};
  int processes = -1;
  if (!init::receive(made.socket.get(), reply, {&processes, 1}) ||
      !init::send(made.socket.get(), {init::Kind::confine}, std::array{filter.get()}) ||
      !init::receive(made.socket.get(), reply) || reply.kind != init::Kind::done) {
    throw sys::Error("cannot start the init under the seccomp filter");
  }
  made.processes.reset(processes);
  return made;
}

sys::Descriptor listen_over(const Path& path, const Boot& boot) {
  const Path own = "/dev/.channel-" + path.filename().native();
  // Not through /proc/self, which this process is outside of.
  sockaddr_un name{AF_UNIX};
  own.native().copy(name.sun_path, sizeof name.sun_path - 1);
  sys::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 || ::chown(own.c_str(), boot.user, boot.group) != 0)
    sys::throw_errno("cannot listen at " + path.native());
  bind_mount(own, path);
  return socket;
}

}  // namespace devbox::sandbox::vm
