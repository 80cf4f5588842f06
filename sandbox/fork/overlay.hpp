#pragma once

#include <functional>
#include <string>

#include "sandbox/fork/store.hpp"

namespace devbox::sandbox::fork {

/// Runs `work` in a child process that has joined `user_namespace`, where no mode keeps it from the
/// user's files. Passes on the result, or throws the error. It forks, so no other thread may hold
/// a lock.
std::string within(int user_namespace, const std::function<std::string()>& work);

/// Moves this process into `mount_namespace`, and mounts each layer there over its own host
/// directory, with its shield if it has one. A `throwaway` overlay never waits for the disk.
void mount_overlays(int mount_namespace, const std::vector<Layer>& layers, bool throwaway);

/// While it lives, this process sees the layers' host directories as the fork has them, read-only.
/// Comes after `override_own_modes`.
class View {
 public:
  explicit View(const std::vector<Layer>& layers);
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View();

 private:
  std::vector<sys::Path> mounted_;
};

/// Lets this process, which must have one thread, use the user's files whatever their modes: a
/// sandbox may leave files that their owner cannot read. Does nothing where that is not allowed.
void override_own_modes();

}  // namespace devbox::sandbox::fork
