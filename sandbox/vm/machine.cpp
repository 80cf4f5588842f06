#include "sandbox/vm/machine.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "config/limits.hpp"
#include "sandbox/step.hpp"
#include "sandbox/vm/agent_image.hpp"
#include "sandbox/vm/commands.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox::vm {
namespace {

using sys::Path;
using Kind = Mount::Kind;

/// What QEMU, virtiofsd and the relay may take beside the guest's memory and processors. That
/// includes the emulator's translated code and the files in /run.
constexpr std::uint64_t host_side_bytes = 1 << 30;
constexpr std::uint64_t host_side_threads = 256;

#ifdef __x86_64__
constexpr bool is_supported = true;
std::uint64_t read_counter() { return __builtin_ia32_rdtsc(); }
#else
constexpr bool is_supported = false;
std::uint64_t read_counter() { return 0; }
#endif

/// Linux does not tell the rate of the time-stamp counter.
std::uint64_t measure_counter_khz() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  struct Sample {
    Clock::time_point time;
    std::uint64_t count;
    std::uint64_t blur = UINT64_MAX;
  };
  // The sharpest of several, since any may be interrupted.
  const auto sample = [] {
    Sample best{};
    for (int i = 0; i < 8; ++i) {
      const std::uint64_t before = read_counter();
      const Clock::time_point time = Clock::now();
      if (const std::uint64_t blur = read_counter() - before; blur < best.blur)
        best = {time, before, blur};
    }
    return best;
  };
  const Sample first = sample();
  std::this_thread::sleep_for(2ms);
  const Sample last = sample();
  return (last.count - first.count) * 1'000'000 / ((last.time - first.time) / 1ns);
}

Path find_program(std::initializer_list<const char*> places, const char* package,
                  std::span<const Path> writable) {
  for (const char* place : places) {
    if (auto found = sys::find_host_program(place, writable)) return *std::move(found);
  }
  throw sys::Error(fmt::format("--backend vm needs {}", *places.begin()), install_command(package));
}

/// What it takes to run `programs`.
std::vector<Mount> system_mounts(std::initializer_list<Path> programs) {
  std::vector<Mount> mounts{{Kind::processes, "/proc"}, {Kind::devices, "/dev"}};
  std::vector<Path> shown;
  const auto show = [&](const Path& path) {
    const auto route = sys::ResolvedPath::of(path);
    if (route.mode == 0) return;
    for (const auto& link : route.links) {
      if (!sys::is_within_any(link.path, shown))
        mounts.push_back({Kind::link, link.path, link.text});
    }
    if (sys::is_within_any(route.end, shown)) return;
    mounts.push_back({Kind::read_only, route.end, route.end});
    shown.push_back(route.end);
  };
  for (const char* path :
       {"/usr", "/lib", "/lib64", "/nix/store", "/gnu/store", "/etc/ld.so.cache"})
    show(path);
  for (const Path& program : programs) show(program);
  return mounts;
}

/// After the refusals that need no other look at the host.
Kernel kernel_for(const SandboxPlan& plan, const config::VmSettings& settings) {
  constexpr const char* remedy = "leave that out, or use --backend bwrap";
  if (!is_supported) throw sys::Error("--backend vm needs an x86-64 host", "use --backend bwrap");
  if (plan.strict_sockets) throw sys::Error("\"strict_sockets\" does not work in a VM", remedy);
  if (!plan.special_files.empty()) {
    throw sys::Error(fmt::format("a VM cannot use the host's socket, pipe or device {}",
                                 plan.special_files.front().source.native()),
                     remedy);
  }
  if (plan.limits.memory_bytes != 0 &&
      plan.limits.memory_bytes < config::limits::vm_least_memory_bytes) {
    throw sys::Error(fmt::format("a VM needs {}M, which is more than limits.memory",
                                 config::limits::vm_least_memory_bytes >> 20),
                     "raise the limit, or use --backend bwrap");
  }
  if (!settings.emulate && !sys::open_at(AT_FDCWD, "/dev/kvm", O_RDWR, sys::Links::follow)) {
    sys::throw_errno("--backend vm cannot open /dev/kvm",
                     "join the group kvm and log in again, or do without, many times slower: put "
                     "\"vm\": {\"emulate\": true} in your own config");
  }
  return Kernel::find(settings.kernel, plan.writable);
}

}  // namespace

Path find_qemu(std::span<const Path> writable) {
  return find_program({"qemu-system-x86_64"}, "qemu-system-x86", writable);
}

Machine::Machine(const SandboxPlan& plan, const config::VmSettings& settings, const Path& cache)
    : kernel(kernel_for(plan, settings)),
      boot_files(kernel, cache),
      tree(Tree::split(plan.mounts, plan.grants)) {
  config::VmSettings bounded = settings;
  if (plan.limits.memory_bytes != 0) {
    bounded.memory_bytes = std::min(settings.memory_bytes, plan.limits.memory_bytes);
    host_limits.memory_bytes = bounded.memory_bytes + host_side_bytes;
  }
  if (plan.limits.processes != 0) host_limits.processes = settings.cpus + host_side_threads;
  qemu =
      qemu_command(find_qemu(plan.writable), bounded, settings.emulate ? measure_counter_khz() : 0);
  qemu_mounts = system_mounts({qemu.front()});
  if (!settings.emulate) qemu_mounts.push_back({Kind::device, "/dev/kvm", "/dev/kvm"});
  qemu_mounts.push_back({Kind::read_only, kernel_path, boot_files.kernel});
  qemu_mounts.push_back({Kind::read_only, initramfs_path, boot_files.initramfs});
  qemu_mounts.push_back({Kind::seal, "/"});

  const Path unshare = find_program({"unshare"}, "util-linux", plan.writable);
  const Path virtiofsd = find_program(
      {"virtiofsd", "/usr/libexec/virtiofsd", "/usr/lib/virtiofsd", "/usr/lib/qemu/virtiofsd"},
      "virtiofsd", plan.writable);
  cached_server = virtiofsd_command(unshare, virtiofsd, true);
  live_server = virtiofsd_command(unshare, virtiofsd, false);
  server_mounts = system_mounts({unshare, virtiofsd});
  server_mounts.push_back({Kind::file, relay_path, {}, std::string(agent_image()), 0555});
  server_mounts.insert(server_mounts.end(), tree.shared.begin(), tree.shared.end());
  server_mounts.push_back({Kind::seal, "/"});
}

}  // namespace devbox::sandbox::vm
