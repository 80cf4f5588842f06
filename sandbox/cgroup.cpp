#include "sandbox/cgroup.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "config/policy/settings.hpp"
#include "sys/error.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::string_view prefix = "devbox-";
/// The processes live one level below the limits, because a nested cgroup namespace would let
/// them mount their own cgroup and write its files.
constexpr std::string_view leaf = "sandbox";

/// The rest of the line of `file` that starts with `key`.
std::string value_in(const Path& file, std::string_view key) {
  const std::string text = sys::kernel_setting(file.c_str());
  for (const auto line : sys::split(text, '\n')) {
    if (line.starts_with(key)) return std::string(line.substr(key.size()));
  }
  return {};
}

void remove_cgroup(const Path& path) {
  ::rmdir((path / leaf).c_str());
  ::rmdir(path.c_str());
}

/// Those of runs that were killed.
void remove_stale_cgroups(const Path& parent) {
  for (const Path& child : sys::children_of(parent)) {
    const std::string name = child.filename();
    const auto pid =
        name.starts_with(prefix) ? sys::parse_number(name.substr(prefix.size())) : std::nullopt;
    if (pid &&
        (*pid == static_cast<unsigned>(::getpid()) || ::kill(static_cast<pid_t>(*pid), 0) != 0)) {
      remove_cgroup(child);
    }
  }
}

}  // namespace

std::optional<Path> delegated_cgroup(const Path& root, const Path& own,
                                     const std::vector<std::string>& controllers) {
  for (Path at = own; sys::is_within(at, root); at = at.parent_path()) {
    const std::string enabled = sys::kernel_setting((at / "cgroup.subtree_control").c_str());
    const auto is_enabled = [words = sys::split(enabled, ' ')](const std::string& controller) {
      return std::ranges::find(words, controller) != words.end();
    };
    if (std::ranges::all_of(controllers, is_enabled) && ::access(at.c_str(), W_OK) == 0 &&
        ::access((at / "cgroup.procs").c_str(), W_OK) == 0) {
      return at;
    }
  }
  return std::nullopt;
}

Cgroup::Cgroup(const config::ResourceLimits& limits) {
  std::vector<std::string> controllers;
  if (limits.memory_bytes != 0) controllers.emplace_back("memory");
  if (limits.processes != 0) controllers.emplace_back("pids");
  if (controllers.empty()) return;
  const Path root = "/sys/fs/cgroup";
  const auto parent =
      delegated_cgroup(root, root / value_in("/proc/self/cgroup", "0::/"), controllers);
  if (!parent) {
    throw sys::Error(
        "\"limits\" cannot be enforced: devbox runs in no cgroup v2 that is delegated to you",
        "start it in one (systemd-run --user --scope devbox run ...), or remove the limits");
  }
  remove_stale_cgroups(*parent);
  path_ = *parent / fmt::format("{}{}", prefix, ::getpid());
  std::filesystem::create_directories(path_ / leaf);
  if (limits.memory_bytes != 0) {
    sys::set_kernel_setting(path_ / "memory.max", std::to_string(limits.memory_bytes));
    if (sys::is_present(path_ / "memory.swap.max"))
      sys::set_kernel_setting(path_ / "memory.swap.max", "0");
  }
  // One more, for the init.
  if (limits.processes != 0)
    sys::set_kernel_setting(path_ / "pids.max", std::to_string(limits.processes + 1));
}

Cgroup::~Cgroup() {
  if (!path_.empty()) remove_cgroup(path_);
}

void Cgroup::add(pid_t init) const {
  if (!path_.empty()) sys::set_kernel_setting(path_ / leaf / "cgroup.procs", std::to_string(init));
}

std::vector<std::string> Cgroup::notices() const {
  std::vector<std::string> lines;
  const auto happened = [&](const char* file, std::string_view event) {
    return !path_.empty() && sys::parse_number(value_in(path_ / file, event)).value_or(0) != 0;
  };
  if (happened("memory.events", "oom_kill "))
    lines.emplace_back("a process was killed at limits.memory");
  if (happened("pids.events", "max "))
    lines.emplace_back("a process was refused at limits.processes");
  return lines;
}

}  // namespace devbox::sandbox
