#include "cli/watch/screen.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sys/error.hpp"

namespace devbox::cli {
namespace {

// The alternate screen, with no cursor, no wrapping, and pastes marked.
constexpr std::string_view enter = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
constexpr std::string_view leave = "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";

sigset_t ending_signals() { return sys::signal_set({SIGINT, SIGTERM, SIGHUP, SIGQUIT}); }

/// Removes one key, or one escape sequence, from the start of `input`.
std::string_view take_key(std::string_view& input) {
  std::size_t size = input[0] == '\x1b' ? 2 : 1;
  if (input.starts_with("\x1b[") || input.starts_with("\x1bO")) {
    size = std::min(input.find_first_not_of("0123456789;", 2), input.size()) + 1;
  }
  const std::string_view key = input.substr(0, size);
  input.remove_prefix(key.size());
  return key;
}

}  // namespace

std::vector<std::string_view> wrapped(std::string_view text, std::size_t columns) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    std::size_t size = std::min(columns, text.size());
    while (size > 1 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
    parts.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return parts;
}

Screen::Screen() : blocked_(ending_signals()) {
  if (::isatty(STDOUT_FILENO) == 0 || ::tcgetattr(STDIN_FILENO, &before_) < 0) {
    throw sys::Error("watch needs a terminal", "for a plain stream: devbox logs -f");
  }
  const sigset_t signals = ending_signals();
  signals_.reset(sys::checked(::signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals"));
  termios raw = before_;
  ::cfmakeraw(&raw);
  sys::checked(::tcsetattr(STDIN_FILENO, TCSAFLUSH, &raw), "cannot set up the terminal");
  std::ignore = sys::write_all(STDOUT_FILENO, enter);
}

Screen::~Screen() {
  std::ignore = sys::write_all(STDOUT_FILENO, leave);
  ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
}

void Screen::show(const std::function<std::vector<std::string>(std::size_t, std::size_t)>& draw) {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0) size = {24, 80};
  std::string frame;
  int row = 0;
  for (const std::string& line : draw(size.ws_row, size.ws_col)) {
    frame += fmt::format("\x1b[{}H\x1b[K{}", ++row, line);
  }
  frame += fmt::format("\x1b[{};{}H", size.ws_row, size.ws_col);
  if (frame != shown_) std::ignore = sys::write_all(STDOUT_FILENO, shown_ = frame);
}

std::string Screen::keys(std::chrono::milliseconds time) {
  std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN}, {signals_.get(), POLLIN}}};
  if (::poll(watched.data(), watched.size(), static_cast<int>(time.count())) <= 0) return {};
  std::array<char, 4096> bytes{};
  const ssize_t size =
      watched[1].revents != 0 ? 0 : ::read(STDIN_FILENO, bytes.data(), bytes.size());
  if (size <= 0) return {quit};
  std::string keys;
  for (std::string_view input(bytes.data(), static_cast<std::size_t>(size)); !input.empty();) {
    const std::string_view key = take_key(input);
    if (key == "\x1b[200~" || key == "\x1b[201~") pasting_ = key == "\x1b[200~";
    if (key == "\x03") keys += quit;
    if (pasting_) continue;
    if (key.size() == 1) keys += key;
    if (key.size() == 3 && (key[2] == 'A' || key[2] == 'B')) keys += key[2] == 'A' ? up : down;
  }
  return keys;
}

}  // namespace devbox::cli
