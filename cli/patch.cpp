#include "cli/patch.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/console.hpp"
#include "sys/text.hpp"

namespace devbox::cli {

void print_patch(const std::string& patch) {
  static const std::string painted = paint(STDOUT_FILENO, Colour::bold, "x");
  if (painted == "x") return fmt::print("{}", patch);
  for (const std::string_view line : sys::split(patch, '\n')) {
    if (line.empty()) continue;
    const Colour colour = line[0] == '+'   ? Colour::green
                          : line[0] == '-' ? Colour::red
                                           : Colour::bold;
    std::string text;
    for (const std::string_view part : sys::split(line, '\t')) {
      (text += line[0] == ' ' ? std::string(part) : paint(STDOUT_FILENO, colour, part)) += '\t';
    }
    text.back() = '\n';
    fmt::print("{}", text);
  }
}

}  // namespace devbox::cli
