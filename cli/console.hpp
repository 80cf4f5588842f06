#pragma once

#include <string>
#include <string_view>

namespace devbox::cli {

/// Whether there is someone to ask: standard input and standard error are terminals.
bool can_ask();

/// Asks on the terminal. Anything but "y" or "yes" is a no, and keys typed ahead do not count.
bool confirm(std::string_view question);

/// Asks unless `yes`. Throws if there is no terminal to ask on.
bool confirm_unless(bool yes, std::string_view question);

/// Waits for a line on the terminal.
void await_enter();

/// Throws if stdout cannot take what was printed, which would otherwise pass for whole.
void flush_output();

enum class Colour { bold = 1, faint = 2, red = 31, green = 32, yellow = 33 };

/// `text` made printable, and coloured if `fd` is a terminal that takes colour and `NO_COLOR` is
/// not set.
std::string paint(int fd, Colour colour, std::string_view text);

}  // namespace devbox::cli
