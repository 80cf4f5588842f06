#pragma once

#include <string>
#include <vector>

#include "config/policy/settings.hpp"

/// The command lines of the host's programs that make up a VM.
namespace devbox::sandbox::vm {

/// Where QEMU's sandbox has what it boots.
inline constexpr const char* kernel_path = "/boot/kernel";
inline constexpr const char* initramfs_path = "/boot/initramfs";

/// QEMU's descriptors. Its standard output and error are the console.
enum QemuDescriptor { link_descriptor = 3, cached_descriptor, live_descriptor, tap_descriptor };

/// `counter_khz` is the rate of the host's time-stamp counter, which an emulated guest reads.
std::vector<std::string> qemu_command(const sys::Path& qemu, const config::VmSettings& settings,
                                      std::uint64_t counter_khz);

/// Serves `shared_root` on the listening socket that is its descriptor 3.
std::vector<std::string> virtiofsd_command(const sys::Path& unshare, const sys::Path& virtiofsd,
                                           bool cached);

}  // namespace devbox::sandbox::vm
