#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sys/error.hpp"
#include "sys/file.hpp"

namespace devbox::sandbox {

/// The steps of a launch that depend on how the host is set up.
enum class Step { namespaces, firewall, bwrap, seccomp, tun, pasta };

/// A failed step. Its remedy follows from the step and the host's settings, never from the wording
/// of another program's message.
class StepError : public sys::Error {
 public:
  StepError(Step step, const std::string& cause);

  Step step() const { return step_; }

 private:
  Step step_;
};

/// The host's program that `step` needs, from outside `writable`. Throws if there is none.
sys::Path find_step_program(const std::string& name, Step step,
                            std::span<const sys::Path> writable);

/// The command that installs `package` on the distribution that `os_release` describes.
std::string install_command(std::string_view os_release, std::string_view package);
/// The same for this host.
std::string install_command(std::string_view package);

}  // namespace devbox::sandbox
