#pragma once

#include <span>
#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::sandbox::vm {

/// A distribution's kernel, installed or only unpacked.
struct Kernel {
  /// `chosen`, or if that is empty the host's newest. Throws if there is none that can be read, or
  /// if a sandbox could have changed it.
  static Kernel find(const sys::Path& chosen, std::span<const sys::Path> writable);

  /// What QEMU is to load. Where it can be, that is the ELF file inside, which starts sooner.
  std::string boot_image(std::span<const sys::Path> writable) const;
  /// The contents of the modules `names` and of those that they need, in the order of loading.
  /// Those that are built in are left out.
  std::vector<std::string> load_order(std::span<const std::string_view> names,
                                      std::span<const sys::Path> writable) const;

  sys::Path image;
  sys::Path modules;
};

}  // namespace devbox::sandbox::vm
