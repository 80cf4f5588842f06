#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <fstream>

#include "cli/doctor/check.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::cli {
namespace {

/// The kernel mounts no new /proc while a part of the old one is covered.
bool is_proc_masked() {
  std::ifstream mounts("/proc/self/mounts");
  for (std::string line; std::getline(mounts, line);) {
    if (line.find(" /proc/") != std::string::npos) return true;
  }
  return false;
}

std::vector<std::string> flags_for_namespaces(bool is_podman) {
  constexpr int cap_setfcap = 31;
  std::vector<std::string> flags;
  if (is_proc_masked()) {
    flags.emplace_back(is_podman ? "--security-opt 'unmask=/proc/*'"
                                 : "--security-opt systempaths=unconfined");
  }
  // podman's filter allows user namespaces.
  if (!is_podman && ::prctl(PR_GET_SECCOMP) != 0)
    flags.emplace_back("--security-opt seccomp=unconfined");
  if (sys::kernel_setting("/proc/self/attr/current").ends_with("(enforce)"))
    flags.emplace_back("--security-opt apparmor=unconfined");
  // Without it, root may not map itself into a user namespace.
  if (::geteuid() == 0 && ::prctl(PR_CAPBSET_READ, cap_setfcap) == 0)
    flags.emplace_back("--cap-add SETFCAP");
  return flags;
}

}  // namespace

std::vector<Check> check_own_container(bool namespaces_work) {
  const bool is_podman = sys::is_present("/run/.containerenv");
  if (!is_podman && !sys::is_present("/.dockerenv")) return {};
  std::vector<std::string> flags;
  if (!namespaces_work) flags = flags_for_namespaces(is_podman);
  for (const std::string device : {"/dev/net/tun", "/dev/fuse"}) {
    if (!sys::is_present(device)) flags.push_back("--device " + device);
  }
  if (flags.empty()) return {};
  return {
      {"own container", Check::Status::failed, "devbox runs in a container that lacks flags",
       fmt::format("add to {} run: {}", is_podman ? "podman" : "docker", fmt::join(flags, " "))}};
}

}  // namespace devbox::cli
