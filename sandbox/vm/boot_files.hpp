#pragma once

#include "sandbox/vm/kernel.hpp"

namespace devbox::sandbox::vm {

/// What QEMU boots, as devbox caches it. The names follow from all that goes into the files.
struct BootFiles {
  /// Changes nothing.
  BootFiles(const Kernel& source, const sys::Path& cache);

  /// Makes those that are missing, and removes others that have not been used for a week.
  void make(const Kernel& source, std::span<const sys::Path> writable) const;

  sys::Path kernel;
  sys::Path initramfs;
};

}  // namespace devbox::sandbox::vm
