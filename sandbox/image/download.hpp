#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "sys/file.hpp"

namespace devbox::sandbox::image {

using Fetch = std::function<void(std::uint16_t proxy_port)>;
/// Runs a `Fetch` in a child process that has an HTTP proxy at that port of its loopback.
using Network = std::function<void(const Fetch&)>;

/// Has skopeo copy an image to `directory`, with the user's own logins, mirrors and signature rules
/// and no program from `writable`. The manifest is checked before any part is asked for.
void download(const std::string& reference, const sys::Path& directory,
              std::span<const sys::Path> writable, const Network& network);

}  // namespace devbox::sandbox::image
