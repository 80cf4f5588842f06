#include "sandbox/files/channels.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "config/policy/settings.hpp"
#include "sandbox/files/layout.hpp"
#include "sandbox/files/system.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Kind = Mount::Kind;

Path channel(std::string_view name) { return Path(channel_directory) / name; }

std::string read_host_file(Layout& layout, const Path& path) {
  const auto route = path.is_absolute() ? layout.resolve(path) : std::nullopt;
  if (!route || sys::is_within_any(route->end, layout.plan().writable)) return {};
  return sys::read_file(route->end, 64 << 20, sys::Links::refuse).value_or("");
}

/// Display servers are handed descriptors, so their sockets are bound rather than relayed.
void bind_socket(Layout& layout, const Path& source, std::string_view name, const Path& link) {
  layout.add({Kind::read_only, channel(name), sys::ResolvedPath::of(source).end});
  layout.add({Kind::link, link, channel(name)});
}

void add_ssh_agent(Layout& layout) {
  const Path& home = layout.locations().real_home;
  layout.plan().environment["SSH_AUTH_SOCK"] = channel("ssh-agent");
  // ssh reads this second file too, and adds new hosts to the private home's first.
  layout.provide(channel("known_hosts"), read_host_file(layout, home / ".ssh/known_hosts"));
  layout.add({Kind::link, home / ".ssh/known_hosts2", channel("known_hosts")});
}

void add_gpg_agent(Layout& layout) {
  layout.add({.kind = Kind::directory, .target = runtime_directory() / "gnupg", .mode = 0700});
  layout.add({Kind::link, runtime_directory() / "gnupg/S.gpg-agent", channel("gpg-agent")});
}

void add_gui(Layout& layout, const Environment& host) {
  const std::string display = variable(host, "WAYLAND_DISPLAY");
  const Path socket = host_socket(
      "gui", Path(variable(host, "XDG_RUNTIME_DIR")) / (display.empty() ? "wayland-0" : display),
      layout.plan().writable, "run it in a Wayland session; an X11 session needs --with x11");
  bind_socket(layout, socket, "wayland", runtime_directory() / "wayland-0");
  layout.plan().environment["WAYLAND_DISPLAY"] = "wayland-0";
  layout.plan().environment["XDG_SESSION_TYPE"] = "wayland";
  if (!sys::is_present("/dev/dri")) return;
  layout.add({Kind::device, "/dev/dri", "/dev/dri"});
  // Mesa finds a device's driver through these.
  for (const char* path : {"/sys/dev/char", "/sys/devices", "/sys/class/drm", "/sys/bus"}) {
    if (sys::is_present(path)) layout.add({Kind::read_only, path, path});
  }
}

/// The entries of an Xauthority file that are for local display `number`. Each is a family and
/// four counted fields: address, display number, scheme and cookie.
std::string cookies_for(std::string_view file, std::string_view number) {
  constexpr std::size_t local = 256;
  constexpr std::size_t wild = 65535;
  const auto word = [&](std::size_t at) {
    return at + 2 > file.size() ? file.size()
                                : std::size_t{static_cast<unsigned char>(file[at])} << 8 |
                                      static_cast<unsigned char>(file[at + 1]);
  };
  std::string kept;
  while (!file.empty()) {
    const std::size_t display = 4 + word(2);
    std::size_t end = display;
    for (int field = 0; field < 3; ++field) end += 2 + word(end);
    if (end > file.size()) break;
    const std::string_view named = file.substr(display + 2, word(display));
    if ((word(0) == local || word(0) == wild) && (named.empty() || named == number)) {
      kept += file.substr(0, end);
    }
    file.remove_prefix(end);
  }
  return kept;
}

void add_x11(Layout& layout, const Environment& host) {
  const std::string remedy = "run it in a local X11 or XWayland session, with DISPLAY like :0";
  std::string display = variable(host, "DISPLAY");
  if (display.starts_with("unix:")) display.erase(0, 4);
  const std::string number =
      display.starts_with(':') ? display.substr(1, display.find('.') - 1) : "";
  if (!sys::parse_number(number))
    throw sys::Error("--with x11: DISPLAY names no local display", remedy);
  const Path socket = "/tmp/.X11-unix/X" + number;
  bind_socket(layout, host_socket("x11", socket, layout.plan().writable, remedy), "x11", socket);

  const std::string named = variable(host, "XAUTHORITY");
  const Path authority = named.empty() ? layout.locations().real_home / ".Xauthority" : Path(named);
  layout.provide(channel("xauthority"), cookies_for(read_host_file(layout, authority), number));
  layout.plan().environment["DISPLAY"] = display;
  layout.plan().environment["XAUTHORITY"] = channel("xauthority");
  layout.plan().notices.emplace_back(
      "--with x11 gives control of the desktop: the sandbox can read every window and type into "
      "it");
}

}  // namespace

void add_channels(Layout& layout, const config::Settings& settings, const Environment& host) {
  Environment& environment = layout.plan().environment;
  const bool gpg = settings.has_feature("gpg-agent");
  layout.provide_head(".gnupg/gpg.conf",
                      gpg ? fmt::format("keyring {}\n", channel("keys.gpg").native()) : "");
  if (gpg) add_gpg_agent(layout);
  if (settings.has_feature("ssh-agent")) add_ssh_agent(layout);
  if (settings.has_feature("gui")) add_gui(layout, host);
  if (settings.has_feature("x11")) add_x11(layout, host);
  if (settings.has_feature("docker"))
    environment["DOCKER_HOST"] = "unix://" + channel("docker").native();
  if (settings.has_feature("notifications")) {
    environment["DBUS_SESSION_BUS_ADDRESS"] = "unix:path=" + channel("bus").native();
    environment["NOTIFY_FORCE_PORTAL"] = "1";
  }
}

Path host_socket(std::string_view feature, const Path& path, std::span<const Path> writable,
                 const std::string& remedy) {
  const sys::ResolvedPath route =
      path.is_absolute() ? sys::ResolvedPath::of(path) : sys::ResolvedPath{};
  if (!S_ISSOCK(route.mode)) {
    throw sys::Error(fmt::format("--with {}: there is no socket{}{}", feature,
                                 path.empty() ? "" : " at ", path.native()),
                     remedy);
  }
  if (route.has_link_in(writable) || sys::is_within_any(route.end, writable)) {
    throw sys::Error(fmt::format("--with {}: the sandbox could replace {}", feature, path.native()),
                     "move the socket out of the writable directories");
  }
  return path;
}

std::string variable(const Environment& host, const std::string& name) {
  const auto found = host.find(name);
  return found == host.end() ? "" : found->second;
}

}  // namespace devbox::sandbox
