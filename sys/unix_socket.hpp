#pragma once

#include <sys/socket.h>

#include "sys/file.hpp"

namespace devbox::sys {

/// A new Unix socket on which `attach` (`::bind` or `::connect`) was called for `path`, however
/// long its directory is. Empty, with errno set, on failure.
Descriptor unix_socket_at(const Path& path, int type, decltype(::connect) attach);

/// The process that made the other end of `socket`, as the caller numbers it. Throws on failure.
pid_t peer_process(int socket);

}  // namespace devbox::sys
