#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "sandbox/channels/docker.hpp"
#include "sandbox/containers/paths.hpp"
#include "sandbox/containers/programs.hpp"
#include "sandbox/containers/start.hpp"
#include "sandbox/engine/roles.hpp"
#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/readable.hpp"
#include "sys/resolved_path.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox::engine {
namespace {

using namespace containers;
using sys::Path;

/// The variables of socket activation, and those by which `podman unshare` tells a podman that
/// it is a rootless one in its namespace already.
std::vector<std::string> podman_environment() {
  const Path bundle = Path(trust_directory) / "ca-bundle.pem";
  return {fmt::format("PATH={}:/usr/sbin:/usr/bin:/sbin:/bin", programs_directory),
          fmt::format("HOME={}", engine_home),
          fmt::format("CONTAINERS_CONF={}/.config/containers/containers.conf", engine_home),
          fmt::format("CONTAINERS_STORAGE_CONF={}/.config/containers/storage.conf", engine_home),
          fmt::format("XDG_RUNTIME_DIR={}", state_directory),
          fmt::format("TMPDIR={}/tmp", run_directory),
          fmt::format("SSL_CERT_FILE={}", bundle.native()),
          "LISTEN_FDS=1",
          fmt::format("LISTEN_PID={}", ::getpid()),
          "_CONTAINERS_USERNS_CONFIGURED=done",
          "_CONTAINERS_ROOTLESS_UID=1000",
          "_CONTAINERS_ROOTLESS_GID=1000"};
}

[[noreturn]] void become_podman(const Path& podman, int listener, int errors) {
  constexpr int activated_socket = 3;
  ::dup2(errors, STDERR_FILENO);
  ::dup2(listener, activated_socket);
  for (std::string& variable : podman_environment()) ::putenv(::strdup(variable.c_str()));
  ::execl(podman.c_str(), "podman", "system", "service", "--time=0", nullptr);
  sys::throw_errno("cannot start podman");
}

/// Returns what went wrong, once podman has ended. Reaps the orphans meanwhile.
std::string run_podman(int listener) try {
  const Path podman = Path(programs_directory) / "podman";
  checked_version(podman);
  sys::make_private_directories(Path(run_directory) / "tmp");
  sys::make_private_directories(links_directory);
  // podman hides the rest of /run from the helpers that set up its networks.
  const Path helpers = Path(state_directory) / "bin";
  sys::make_private_directories(helpers);
  for (const Path& link : sys::children_of(programs_directory))
    std::ignore =
        ::symlink(sys::ResolvedPath::of(link).end.c_str(), (helpers / link.filename()).c_str());
  const sys::Descriptor errors = sys::memory_file({});
  const pid_t service = sys::checked(::fork(), "cannot start podman");
  if (service == 0) become_podman(podman, listener, errors.get());
  while (::wait(nullptr) != service) continue;
  return "podman has ended: " + sys::last_words(errors.get());
} catch (const sys::Error& error) {
  if (::getpid() != 1) throw;
  return error.what() + (error.remedy().empty() ? "" : "; " + error.remedy());
}

}  // namespace

void supervise() {
  const sys::Descriptor listener = sys::unix_socket_at(socket_path, SOCK_STREAM, ::bind);
  // Any user of a container that is given the socket may use it.
  if (!listener || ::chmod(socket_path, 0666) != 0 || ::listen(listener.get(), SOMAXCONN) != 0)
    sys::throw_errno("cannot open the engine's socket");
  ::umask(022);
  if (!sys::write_all(progress_socket, "+")) ::_exit(1);
  sys::await_readable(listener.get());
  if (!sys::write_all(progress_socket, "+")) ::_exit(1);
  // The numbers stay taken.
  ::dup2(STDIN_FILENO, progress_socket);
  ::dup2(STDIN_FILENO, STDERR_FILENO);
  for (;;) {
    const std::string failure = run_podman(listener.get());
    // Those who wait hear why. The next caller starts it anew.
    while (sys::is_readable(listener.get())) {
      const sys::Descriptor client(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      refuse_docker(client.get(), "devbox: " + failure);
    }
    sys::await_readable(listener.get());
  }
}

}  // namespace devbox::sandbox::engine
