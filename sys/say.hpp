#pragma once

#include <string_view>

namespace devbox::sys {

/// Prints "devbox: `message`" on stderr, as one inert line.
void say(std::string_view message);

}  // namespace devbox::sys
