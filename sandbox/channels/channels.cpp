#include "sandbox/channels/channels.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "config/policy/settings.hpp"
#include "sandbox/channels/docker.hpp"
#include "sandbox/channels/editor.hpp"
#include "sandbox/channels/ssh_agent.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/containers.hpp"
#include "sandbox/step.hpp"
#include "sys/forked_child.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox {

using sys::Path;

Channels::Channels(sys::EventLoop& loop, const config::Settings& settings,
                   const std::vector<Path>& writable, const Path& root)
    : loop_(loop),
      host_(host_environment()),
      writable_(writable),
      root_(root),
      directory_(root / Path(channel_directory).relative_path()) {
  if (settings.has_feature("ssh-agent")) {
    proxies_.emplace_back(
        loop_, directory_ / "ssh-agent",
        host_socket("ssh-agent", variable(host_, "SSH_AUTH_SOCK"), writable,
                    "start an agent, so that SSH_AUTH_SOCK names it: eval $(ssh-agent); ssh-add"),
        filter_ssh_agent);
  }
  if (settings.has_feature("gpg-agent")) open_gpg_agent();
  if (settings.has_feature("docker")) open_docker();
  if (settings.has_feature("notifications")) open_notifications();
}

void Channels::open_editor(const FilePlan& files, const netfw::SocketSource& inside) {
  const config::Address loopback = *config::Address::parse("127.0.0.1");
  sys::Descriptor listener = netfw::listen_at(inside, {loopback, EditorLink::inside_port});
  root_directory_ = sys::open_at(AT_FDCWD, root_, O_PATH | O_DIRECTORY, sys::Links::follow);
  if (!listener || !root_directory_) sys::throw_errno("--with ide: cannot listen in the sandbox");
  const auto connect = [editor = netfw::SocketAddress(loopback, files.editor->port)] {
    sys::Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (::connect(socket.get(), editor.get(), editor.size()) != 0 && errno != EINPROGRESS)
      socket.reset();
    return socket;
  };
  proxies_.emplace_back(loop_, std::move(listener), connect, [this, &files](int agent, int editor) {
    filter_editor(agent, editor, files, root_directory_.get());
  });
}

void Channels::open_engine_hint() {
  sys::Descriptor listener =
      sys::unix_socket_at(directory_ / Path(no_engine_socket).filename(), SOCK_STREAM, ::bind);
  if (!listener || ::listen(listener.get(), SOMAXCONN) != 0) return;
  proxies_.emplace_back(
      loop_, std::move(listener), [] { return sys::make_socket_pair().first; },
      [](int client, int) {
        refuse_docker(client,
                      "devbox: this sandbox has no container engine; start it with "
                      "`devbox run --with containers` to get one");
      });
}

/// The agent's extra socket signs and decrypts, and exports no key. gpg also needs the public
/// halves, so it gets those of the user's own keys.
void Channels::open_gpg_agent() {
  ask_gnupg("gpgconf", {"--launch", "gpg-agent"});
  const std::string socket = ask_gnupg("gpgconf", {"--list-dirs", "agent-extra-socket"});
  proxies_.emplace_back(loop_, directory_ / "gpg-agent",
                        host_socket("gpg-agent", sys::trim(socket), writable_,
                                    "remove the extra-socket line from gpg-agent.conf"),
                        [](int client, int agent) { pass_bytes(client, agent, true); });

  std::vector<std::string> arguments{"--batch", "--export-options", "export-minimal", "--export"};
  const std::size_t without_keys = arguments.size();
  const std::string listing = ask_gnupg("gpg", {"--batch", "--with-colons", "--list-secret-keys"});
  for (const auto line : sys::split(listing, '\n')) {
    const auto fields = sys::split(line, ':');
    if (fields[0] == "fpr" && fields.size() > 9) arguments.emplace_back(fields[9]);
  }
  sys::replace_file(directory_ / "keys.gpg",
                    arguments.size() > without_keys ? ask_gnupg("gpg", arguments) : "", 0600,
                    sys::Links::follow);
}

void Channels::open_docker() {
  constexpr std::string_view scheme = "unix://";
  const std::string remedy = "start Docker, or name its socket: DOCKER_HOST=unix:///PATH";
  const std::string named = variable(host_, "DOCKER_HOST");
  if (!named.empty() && !named.starts_with(scheme)) {
    throw sys::Error("--with docker: DOCKER_HOST names no local socket", remedy);
  }
  const Path rootless = Path(variable(host_, "XDG_RUNTIME_DIR")) / "docker.sock";
  Path socket =
      rootless.is_absolute() && sys::is_present(rootless) ? rootless : "/var/run/docker.sock";
  if (!named.empty()) socket = named.substr(scheme.size());
  proxies_.emplace_back(loop_, directory_ / "docker",
                        host_socket("docker", socket, writable_, remedy), filter_docker);
  if (::access(socket.c_str(), W_OK) != 0) {
    sys::throw_errno("--with docker: cannot use " + socket.native(), remedy);
  }
}

/// The portal takes devbox for a program of the host, and would open files and URLs for it
/// unasked. So the filter names its notification interface alone.
void Channels::open_notifications() {
  std::string bus = variable(host_, "DBUS_SESSION_BUS_ADDRESS");
  if (bus.empty()) {
    bus = "unix:path=" + host_socket("notifications",
                                     Path(variable(host_, "XDG_RUNTIME_DIR")) / "bus", writable_,
                                     "run it in a desktop session")
                             .native();
  }
  const auto rule = [](const char* kind, const char* member) {
    return fmt::format("--{}=org.freedesktop.portal.Desktop={}@/org/freedesktop/portal/desktop",
                       kind, member);
  };
  sys::Pipe lifeline = sys::make_pipe();
  const sys::Descriptor errors = sys::memory_file({});
  // Ctrl-C on a shared terminal is for the command, and must not end the proxy beside it.
  bus_proxy_ =
      sys::spawn({.program = find_program("notifications", "xdg-dbus-proxy", "xdg-dbus-proxy"),
                  .arguments = {"xdg-dbus-proxy", "--fd=3", bus, "bus", "--filter",
                                rule("call", "org.freedesktop.portal.Notification.*"),
                                rule("broadcast", "org.freedesktop.portal.Notification.*"),
                                rule("call", "org.freedesktop.DBus.Properties.Get"),
                                rule("call", "org.freedesktop.DBus.Properties.GetAll")},
                  .descriptors = {-1, -1, errors.get(), lifeline.write.get()},
                  // It removes its socket at the end, by when the path here could lead anywhere.
                  .directory = directory_,
                  .own_session = true});
  lifeline.write.reset();
  bus_lifeline_ = std::move(lifeline.read);
  char ready = 0;
  if (::read(bus_lifeline_.get(), &ready, 1) != 1) {
    throw sys::Error("--with notifications: xdg-dbus-proxy failed: " +
                     sys::last_words(errors.get()));
  }
}

Path Channels::find_program(const char* feature, const char* name, const char* package) const {
  if (auto found = sys::find_host_program(name, writable_)) return *std::move(found);
  throw sys::Error(fmt::format("--with {} needs {}", feature, name), install_command(package));
}

std::string Channels::ask_gnupg(const char* program, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program);
  // An agent that this starts looks for its pinentry on PATH.
  const auto result = sys::capture(
      {find_program("gpg-agent", program, "gnupg"), arguments, sys::host_environment(writable_)},
      std::chrono::seconds(30), 16 << 20);
  if (result.status == 0) return result.output;
  throw sys::Error(
      fmt::format("--with gpg-agent: {} failed: {}", program, sys::trim(result.errors)),
      "check that `gpg --list-secret-keys` works outside the sandbox");
}

}  // namespace devbox::sandbox
