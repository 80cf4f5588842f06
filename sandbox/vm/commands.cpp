#include "sandbox/vm/commands.hpp"

#include <fmt/core.h>

#include "netfw/guest.hpp"
#include "sandbox/vm/tree.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::vm {
namespace {

/// The end of process 1, or any other panic, ends QEMU. The rest saves time at boot.
constexpr std::string_view kernel_options =
    "console=ttyS0 loglevel=1 panic=-1 reboot=t LD_LIBRARY_PATH=/libraries random.trust_cpu=on "
    "pci=off audit=0 nowatchdog no_timer_check noreplace-smp cryptomgr.notests swiotlb=noforce "
    "thash_entries=2048 uhash_entries=256 dhash_entries=65536 ihash_entries=32768";

/// An emulated processor does not speculate, and on a busy host the kernel cannot measure it. The
/// guest starts the other processors last, since each change to the kernel's code waits for all.
/// What is left out is self-tests, keys, tracing and drivers, of which a sandbox uses none.
/// QEMU does not see virtiofsd fill a page, and would run its translation of the code that was
/// there before. It does see the kernel clear the page first.
constexpr std::string_view emulation_options =
    " tsc_early_khz={0} lpj={0} tsc=reliable mitigations=off init_on_alloc=1 rodata=off maxcpus=1 "
    "rcupdate.rcu_expedited=1 lsm=capability,landlock initcall_blacklist="
    "load_system_certificate_list,crypto_kdf108_init,crypto_algapi_init,blake2s_mod_init,"
    "crc_t10dif_mod_init,crc64_rocksoft_mod_init,init_encrypted,init_ima,init_evm,"
    "cubictcp_register,slab_sysfs_init,sched_init_debug,nvme_core_init,tracer_init_tracefs,"
    "trace_eval_init,ftrace_check_for_weak_functions,bpf_rstat_kfunc_init,bpf_prog_test_run_init,"
    "bpf_tcp_ca_kfunc_init,kfunc_init,bpf_key_sig_kfuncs_init";

void add(std::vector<std::string>& command, std::string_view words) {
  for (const std::string_view word : sys::split(words, ' ')) command.emplace_back(word);
}

}  // namespace

std::vector<std::string> qemu_command(const sys::Path& qemu, const config::VmSettings& settings,
                                      std::uint64_t counter_khz) {
  std::vector<std::string> command{qemu};
  add(command, settings.emulate ? "-accel tcg,tb-size=256 -cpu max" : "-accel kvm -cpu host");
  add(command,
      "-machine microvm,memory-backend=memory,pic=off,pit=off,rtc=on -nodefaults -no-user-config "
      "-display none -no-reboot -serial stdio -global virtio-mmio.force-legacy=false "
      "-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  add(command,
      fmt::format("-smp {0} -m {1}M -object memory-backend-memfd,id=memory,size={1}M,share=on",
                  settings.cpus, settings.memory_bytes >> 20));
  add(command, fmt::format("-chardev socket,id=link,fd={} -device virtio-serial-device,max_ports=2 "
                           "-device virtserialport,chardev=link,nr=1",
                           +link_descriptor));
  for (const auto& [tag, descriptor] :
       {std::pair{cached_share, cached_descriptor}, {live_share, live_descriptor}}) {
    add(command,
        fmt::format(
            "-chardev socket,id={0},fd={1} -device vhost-user-fs-device,chardev={0},tag={0}", tag,
            +descriptor));
  }
  add(command,
      fmt::format("-netdev tap,id=net,fd={} -device virtio-net-device,netdev=net,host_mtu={}",
                  +tap_descriptor, netfw::guest::frame_bytes));
  add(command, fmt::format("-kernel {} -initrd {} -append", kernel_path, initramfs_path));
  command.push_back(std::string(kernel_options) +
                    (settings.emulate ? fmt::format(emulation_options, counter_khz) : ""));
  return command;
}

std::vector<std::string> virtiofsd_command(const sys::Path& unshare, const sys::Path& virtiofsd,
                                           bool cached) {
  // QEMU's own, which it had until version 8, wants capabilities for its chroot.
  if (virtiofsd.parent_path().filename() == "qemu") {
    std::vector<std::string> command{unshare, "--map-current-user", "--keep-caps", virtiofsd};
    add(command,
        fmt::format("--fd=3 --rlimit-nofile=0 -o sandbox=chroot,source={},log_level=err,{}",
                    shared_root,
                    cached ? "cache=always,timeout=10" : "cache=auto,timeout=0,no_readdirplus"));
    return command;
  }
  std::vector<std::string> command{virtiofsd};
  add(command, fmt::format("--fd=3 --rlimit-nofile=0 --sandbox=namespace --shared-dir={} "
                           "--log-level=error --inode-file-handles=never {}",
                           shared_root, cached ? "--cache=auto" : "--cache=never --allow-mmap"));
  return command;
}

}  // namespace devbox::sandbox::vm
