#include "sys/say.hpp"

#include <unistd.h>

#include <tuple>

#include "sys/descriptor.hpp"
#include "sys/text.hpp"

namespace devbox::sys {

void say(std::string_view message) {
  std::ignore = write_all(STDERR_FILENO, "devbox: " + printable(message) + "\n");
}

}  // namespace devbox::sys
