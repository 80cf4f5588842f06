#pragma once

/// Where the container engine has its parts, as the sandbox sees them.
namespace devbox::sandbox::containers {

inline constexpr const char* socket_path = "/run/devbox/containers.sock";
/// Links to podman and to what it runs.
inline constexpr const char* programs_directory = "/run/devbox/containers/bin";
/// devbox's own binary, whose name chooses what it does.
inline constexpr const char* engine_program = "/run/devbox/containers/bin/devbox-engine";
inline constexpr const char* runtime_program = "/run/devbox/containers/bin/devbox-runtime";
/// With podman's settings in `.config/containers`.
inline constexpr const char* engine_home = "/run/devbox/containers/home";
/// The project's images, and the containers and volumes of this run. Both are on disk.
inline constexpr const char* images_directory = "/run/devbox/containers/images";
inline constexpr const char* run_directory = "/run/devbox/containers/run";
/// In memory, and only the engine has it.
inline constexpr const char* state_directory = "/run/containers";
/// Each container's pasta has a file here, named after the container.
inline constexpr const char* links_directory = "/run/containers/links";
/// What every container gets: trust stores, and the variables that name them, one to a line.
inline constexpr const char* trust_directory = "/run/devbox/containers/trust";
inline constexpr const char* trust_directory_in_container = "/dev/.devbox";

}  // namespace devbox::sandbox::containers
