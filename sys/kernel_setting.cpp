#include "sys/kernel_setting.hpp"

#include <fcntl.h>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sys {

std::string kernel_setting(const char* path) {
  const Descriptor file = open_at(AT_FDCWD, path, O_RDONLY, Links::follow);
  return std::string(trim(read_all(file.get(), 1 << 16).value_or("")));
}

bool try_kernel_setting(const Path& path, std::string_view value) {
  const Descriptor file = open_at(AT_FDCWD, path, O_WRONLY, Links::follow);
  return file && write_all(file.get(), value);
}

void set_kernel_setting(const Path& path, std::string_view value) {
  if (!try_kernel_setting(path, value)) throw_errno("cannot write " + path.native());
}

}  // namespace devbox::sys
