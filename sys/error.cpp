#include "sys/error.hpp"

#include <cerrno>
#include <system_error>

namespace devbox::sys {

void throw_errno(std::string_view action, std::string remedy) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(std::string(action) + ": " + cause, std::move(remedy));
}

}  // namespace devbox::sys
