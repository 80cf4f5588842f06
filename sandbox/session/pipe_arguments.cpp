#include "sandbox/session/pipe_arguments.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>

#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

bool is_inherited_pipe(int fd) {
  // devbox's own descriptors are close-on-exec. A FIFO is a file of the host, which the sandbox
  // could change through /proc.
  struct statfs status{};
  return fd > STDERR_FILENO && ::fcntl(fd, F_GETFD) == 0 && ::fstatfs(fd, &status) == 0 &&
         status.f_type == PIPEFS_MAGIC;
}

}  // namespace

std::set<int> pipes_named_by(const std::vector<std::string>& arguments) {
  std::set<int> pipes;
  for (const std::string_view argument : arguments) {
    const std::string_view path = argument.substr(argument.find_last_of("=@") + 1);
    for (const std::string_view directory : {"/dev/fd/", "/proc/self/fd/"}) {
      if (!path.starts_with(directory)) continue;
      const auto number = sys::parse_number(path.substr(directory.size()));
      if (number && *number <= INT_MAX && is_inherited_pipe(static_cast<int>(*number)))
        pipes.insert(static_cast<int>(*number));
    }
  }
  return pipes;
}

}  // namespace devbox::sandbox
