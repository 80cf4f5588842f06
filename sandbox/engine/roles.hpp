#pragma once

#include <string>
#include <string_view>
#include <vector>

/// What devbox's binary does on behalf of `--with containers`, under other names than its own.
namespace devbox::sandbox::engine {

/// If `name` is one of those, plays that role and exits.
void take_role(std::string_view name, const std::vector<std::string>& arguments);

/// Process 1 of the engine: runs podman whenever a client calls.
[[noreturn]] void supervise();
/// Stands in for crun: adds the run's authority and a link to the network to each container.
[[noreturn]] void wrap_runtime(const std::vector<std::string>& arguments);

/// Has a pasta of its own carry what the network namespace at `path` sends beyond its bridges.
void link_container(const std::string& path, const std::string& name);
/// Leaves a process behind that runs the health checks of a container that is about to start.
void schedule_health_checks(const std::string& container);

}  // namespace devbox::sandbox::engine
