#include "sandbox/step.hpp"

#include <fmt/core.h>

#include "sys/kernel_setting.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

std::string namespace_remedy() {
  if (sys::kernel_setting("/proc/sys/user/max_user_namespaces") == "0") {
    return "turn user namespaces on: sudo sysctl user.max_user_namespaces=28633";
  }
  if (sys::kernel_setting("/proc/sys/kernel/unprivileged_userns_clone") == "0") {
    return "turn user namespaces on: sudo sysctl kernel.unprivileged_userns_clone=1";
  }
  if (sys::kernel_setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1") {
    return "AppArmor restricts user namespaces here: install devbox's .deb, whose profile allows "
           "them for devbox alone";
  }
  return "devbox needs unprivileged user, mount, pid and network namespaces (sysctl user.max_*), "
         "and a /proc that no container has masked; in one, `devbox doctor` names the flags";
}

std::string remedy_for(Step step) {
  switch (step) {
    case Step::namespaces: return namespace_remedy();
    case Step::firewall:
      return "devbox needs libnftables, and nf_tables with NAT and conntrack, and has no iptables "
             "fallback: sudo "
             "modprobe -a nf_tables nft_chain_nat nft_nat nft_ct nft_limit nft_log nft_reject_inet "
             "nfnetlink_log (after a kernel upgrade, reboot)";
    case Step::bwrap:
      return "devbox needs bubblewrap 0.6 or newer (" + install_command("bubblewrap") +
             "); --dry-run shows what it is asked to do";
    case Step::seccomp: return "devbox needs a kernel built with CONFIG_SECCOMP_FILTER";
    case Step::tun:
      return "pasta and a VM need /dev/net/tun open to all users: sudo modprobe tun; in a "
             "container, pass "
             "--device /dev/net/tun. Mode deny on bwrap works without it";
    case Step::pasta:
      return "devbox needs pasta (" + install_command("passt") + "). Mode deny works without it";
  }
  return {};
}

}  // namespace

StepError::StepError(Step step, const std::string& cause)
    : Error(cause, remedy_for(step)), step_(step) {}

sys::Path find_step_program(const std::string& name, Step step,
                            std::span<const sys::Path> writable) {
  if (auto found = sys::find_host_program(name, writable)) return *std::move(found);
  throw StepError(step, name + " is not installed outside the places a sandbox can write");
}

std::string install_command(std::string_view os_release, std::string_view package) {
  std::string names;
  for (const auto line : sys::split(os_release, '\n')) {
    if (line.starts_with("ID=") || line.starts_with("ID_LIKE=")) names += line;
  }
  for (const auto& [family, command] : {std::pair{"debian", "sudo apt install"},
                                        {"ubuntu", "sudo apt install"},
                                        {"fedora", "sudo dnf install"},
                                        {"arch", "sudo pacman -S"},
                                        {"suse", "sudo zypper install"},
                                        {"alpine", "sudo apk add"}}) {
    if (names.find(family) != std::string::npos) return fmt::format("{} {}", command, package);
  }
  return fmt::format("install the package {}", package);
}

std::string install_command(std::string_view package) {
  return install_command(sys::kernel_setting("/etc/os-release"), package);
}

}  // namespace devbox::sandbox
