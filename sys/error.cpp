#include "sys/error.hpp"

#include <cerrno>
#include <system_error>

#include "sys/shortage.hpp"

namespace devbox::sys {

std::string_view shortage_remedy(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT: return "make room on that file system; devbox clean --all frees devbox's caches";
    case EMFILE: return "raise the limit on open files: ulimit -n";
    case ENFILE: return "close other programs, or raise the sysctl fs.file-max";
    case ENOMEM: return "close other programs, or raise the limit on memory";
    default: return {};
  }
}

void throw_if_shortage(int error, std::string_view path) {
  if (shortage_remedy(error).empty()) return;
  const std::string action = "cannot read " + std::string(path);
  errno = error;
  throw_errno(action);
}

void throw_errno(std::string_view action, std::string remedy) {
  const int error = errno;
  const std::string cause = std::string(action) + ": " + std::generic_category().message(error);
  // The caller's remedy is for the usual cause, which this is not.
  if (const auto relief = shortage_remedy(error); !relief.empty()) {
    throw Shortage(cause, std::string(relief));
  }
  throw Error(cause, std::move(remedy));
}

}  // namespace devbox::sys
