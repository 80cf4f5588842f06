#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sys/file.hpp"

namespace devbox::sandbox::containers {

inline constexpr const char* programs_remedy =
    "install podman 5 or newer with crun, conmon, netavark, aardvark-dns and passt, from your "
    "distribution or from conda-forge";

/// podman and what it runs, by name. `on_path` finds a program, or returns an empty path. Throws,
/// naming all that is missing.
std::map<std::string, sys::Path> find_programs(
    const std::function<sys::Path(const std::string&)>& on_path);

/// Runs `podman` for its version. Throws if that fails or is too old.
std::string checked_version(const sys::Path& podman);

}  // namespace devbox::sandbox::containers
