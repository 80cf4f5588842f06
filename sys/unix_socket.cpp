#include "sys/unix_socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/un.h>

#include "sys/error.hpp"

namespace devbox::sys {

Descriptor unix_socket_at(const Path& path, int type, decltype(::connect) attach) {
  // An address holds only 107 bytes, so it names the directory by a descriptor.
  const Descriptor directory =
      open_at(AT_FDCWD, path.parent_path(), O_PATH | O_DIRECTORY, Links::follow);
  if (!directory) return {};
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}",
                   directory.get(), path.filename().native());
  Descriptor socket(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
  if (socket && attach(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) < 0) {
    socket.reset();
  }
  return socket;
}

pid_t peer_process(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size), "cannot identify a process");
  return peer.pid;
}

}  // namespace devbox::sys
