#include "sys/readable.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace devbox::sys {

bool is_readable(int fd, std::chrono::milliseconds within) {
  pollfd watched{fd, POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(within.count()))) > 0;
}

void await_readable(int fd) { is_readable(fd, std::chrono::milliseconds(-1)); }

}  // namespace devbox::sys
