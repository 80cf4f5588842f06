#include "cli/console.hpp"

#include <fmt/core.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

std::string read_line() {
  std::string line;
  // One byte at a time, so that what follows the line is left for the command.
  for (char c = 0; ::read(STDIN_FILENO, &c, 1) == 1 && c != '\n' && c != '\r';) line += c;
  return line;
}

}  // namespace

bool can_ask() { return ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1; }

bool confirm(std::string_view question) {
  ::tcflush(STDIN_FILENO, TCIFLUSH);
  fmt::print(stderr, "{} [y/N] ", paint(STDERR_FILENO, Colour::bold, question));
  const std::string answer = sys::lowercase(sys::trim(read_line()));
  return answer == "y" || answer == "yes";
}

bool confirm_unless(bool yes, std::string_view question) {
  if (yes) return true;
  if (!can_ask()) throw sys::Error("there is no terminal to ask on", "to agree, add --yes");
  return confirm(question);
}

void await_enter() {
  ::tcflush(STDIN_FILENO, TCIFLUSH);
  read_line();
}

void flush_output() {
  if (std::fflush(stdout) != 0) sys::throw_errno("cannot write the output");
}

std::string paint(int fd, Colour colour, std::string_view text) {
  const char* refused = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  const bool plain = (refused != nullptr && refused[0] != '\0') || terminal == nullptr ||
                     std::string_view(terminal) == "dumb" || ::isatty(fd) != 1;
  if (plain) return sys::printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), sys::printable(text));
}

}  // namespace devbox::cli
