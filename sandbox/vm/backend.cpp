#include "sandbox/vm/backend.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "sandbox/bwrap_backend.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/vm/sandbox.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::vm {
namespace {

std::string command_lines(const std::vector<std::string>& command) {
  std::string text;
  for (const std::string& word : command) {
    if (!text.empty()) text += word.starts_with('-') ? "\n  " : " ";
    text += sys::printable(sys::shell_word(word));
  }
  return text + "\n";
}

class VmBackend final : public Backend {
 public:
  VmBackend(config::VmSettings settings, sys::Path cache)
      : settings_(std::move(settings)), cache_(std::move(cache)) {}

  sys::Path find_program(std::span<const sys::Path> writable) const override {
    return find_qemu(writable);
  }

  void check(const SandboxPlan& plan, const sys::Path&) const override {
    const Cgroup cgroup(Machine(plan, settings_, cache_).host_limits);
  }

  std::string describe(const SandboxPlan& plan) const override {
    const Machine machine(plan, settings_, cache_);
    const auto bwrap = make_bwrap_backend();
    return fmt::format(
        "QEMU boots {} in a sandbox of its own:\n{}{}\nvirtiofsd and the relay have "
        "another:\n{}{}{}",
        sys::printable(machine.kernel.image.native()), bwrap->describe({machine.qemu_mounts}),
        command_lines(machine.qemu), bwrap->describe({machine.server_mounts}),
        command_lines(machine.cached_server), command_lines(machine.live_server));
  }

  std::unique_ptr<Sandbox> start(const SandboxPlan& plan, Helper& helper) override {
    Machine machine(plan, settings_, cache_);
    parts_ = make_bwrap_backend(&cgroup_.emplace(machine.host_limits));
    machine.boot_files.make(machine.kernel, plan.writable);
    reports_ = sys::make_pipe();
    ::fcntl(reports_.read.get(), F_SETFL, O_NONBLOCK);
    Parts parts{parts_->start({machine.qemu_mounts, plan.writable}, helper),
                parts_->start({machine.server_mounts, plan.writable}, helper)};
    return start_sandbox(plan, std::move(machine), std::move(parts), helper, reports_);
  }

  std::vector<std::string> notices() const override {
    std::vector<std::string> lines = take_reports(reports_);
    for (std::string& line : parts_->notices())
      lines.push_back("outside the VM, " + std::move(line));
    return lines;
  }

 private:
  const config::VmSettings settings_;
  const sys::Path cache_;
  std::optional<Cgroup> cgroup_;
  std::unique_ptr<Backend> parts_;  ///< Starts both sandboxes in that.
  sys::Pipe reports_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const config::Settings& settings, sys::Path cache) {
  // Display servers are handed descriptors, and the engine needs the sandbox's namespaces.
  for (const char* feature : {"gui", "x11", "containers"}) {
    if (settings.has_feature(feature)) {
      throw sys::Error(fmt::format("--with {} does not work in a VM", feature),
                       "leave that out, or use --backend bwrap");
    }
  }
  return std::make_unique<VmBackend>(settings.vm, std::move(cache));
}

}  // namespace devbox::sandbox::vm
