#pragma once

#include <span>
#include <string_view>

#include "sandbox/files/plan.hpp"

/// The channels to the host that `--with` opens. Each is a socket in one directory of the sandbox.
namespace devbox::sandbox {

class Layout;

inline constexpr std::string_view channel_directory = "/run/devbox";

/// Adds the variables, files and mounts of the chosen channels. Throws for one that the host lacks.
void add_channels(Layout& layout, const config::Settings& settings, const Environment& host);

/// `path`, if it leads to a socket and nothing on the way lies in `writable`. Otherwise it throws,
/// on behalf of `feature`, with `remedy`.
sys::Path host_socket(std::string_view feature, const sys::Path& path,
                      std::span<const sys::Path> writable, const std::string& remedy);

/// The value of `name`, or nothing.
std::string variable(const Environment& host, const std::string& name);

}  // namespace devbox::sandbox
