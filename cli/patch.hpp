#pragma once

#include <string>

namespace devbox::cli {

/// Prints the lines of a patch, in colour on a terminal.
void print_patch(const std::string& patch);

}  // namespace devbox::cli
