#include "sandbox/files/login_callback.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "config/policy/settings.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/layout.hpp"
#include "sandbox/files/system.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

/// A link that reads the port's number. Unlike a file, it can be read without being opened.
constexpr const char* port_link = "devbox-login-port";

// Claude Code prints only the address that ends in a code to paste, and gives the one with its
// callback to the browser. Its full screen, and so `/login`, would draw over what this prints.
constexpr std::string_view browser_script = R"(#!/bin/sh
port=${{1#https://*[?&]redirect_uri=http%3A%2F%2Flocalhost%3A}}
port=${{port%%\%2F*}}
if [ "$port" -gt 0 ] 2>/dev/null && tr '\0' ' ' </proc/$PPID/cmdline | grep -q ' auth login '; then
  ln -sfn "$port" {} &&
    printf '\ndevbox: to log in without pasting a code, open %s\n' "$1" >/dev/tty
  exit
fi
unset BROWSER
[ -n "$DISPLAY$WAYLAND_DISPLAY" ] && exec xdg-open "$@"
)";

bool logs_in_as(const config::Settings& settings, std::string_view profile) {
  const auto& active = settings.profile.active;
  return settings.network.has_egress() && std::ranges::count(active, profile) > 0;
}

}  // namespace

void add_login_callback(Layout& layout, const config::Settings& settings,
                        const FileRequest& request) {
  Environment& environment = layout.plan().environment;
  if (logs_in_as(settings, "claude")) {
    const sys::Path browser = sys::Path(channel_directory) / "browser";
    const sys::Path link = runtime_directory() / port_link;
    layout.add({Mount::Kind::file, browser, {}, fmt::format(browser_script, link.native())});
    environment.emplace("BROWSER", browser);
  }
  // Gemini CLI listens for a callback only if it sees a display. Of the variables that it takes for
  // one, this misleads no other program. With a prompt it would wait without showing the address.
  const auto is_prompt = [](std::string_view word) {
    return word == "-p" || word.substr(0, word.find('=')) == "--prompt";
  };
  if (logs_in_as(settings, "gemini") && std::ranges::none_of(request.command, is_prompt) &&
      (request.host.contains("DISPLAY") || request.host.contains("WAYLAND_DISPLAY"))) {
    environment.emplace("MIR_SOCKET", "/dev/null");
  }
}

std::function<std::uint16_t()> watch_login_callback(const config::Settings& settings,
                                                    const sys::Path& root) {
  if (!logs_in_as(settings, "claude")) return {};
  const auto directory = std::make_shared<sys::Descriptor>(
      sys::open_at(AT_FDCWD, root / runtime_directory().relative_path(), O_PATH | O_DIRECTORY,
                   sys::Links::follow));
  sys::checked(directory->get(), "cannot open the sandbox's runtime directory");
  return [directory]() -> std::uint16_t {
    std::array<char, 6> text{};
    const ssize_t size = ::readlinkat(directory->get(), port_link, text.data(), text.size());
    if (size < 0) return 0;
    const auto port = sys::parse_number({text.data(), static_cast<std::size_t>(size)});
    return port && *port <= UINT16_MAX ? static_cast<std::uint16_t>(*port) : 0;
  };
}

}  // namespace devbox::sandbox
