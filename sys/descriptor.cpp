#include "sys/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "sys/error.hpp"

namespace devbox::sys {

void Descriptor::reset(int fd) {
  const int saved = errno;
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
  errno = saved;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor memory_file(std::string_view content) {
  Descriptor file(checked(::memfd_create("devbox", MFD_CLOEXEC), "cannot make a memory file"));
  if (!write_all(file.get(), content)) throw_errno("cannot fill a memory file");
  checked(::lseek(file.get(), 0, SEEK_SET), "cannot rewind a memory file");
  return file;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string content;
  if (struct stat status{}; ::fstat(fd, &status) == 0)
    content.reserve(std::min(static_cast<std::size_t>(status.st_size), limit));
  std::array<char, 32768> block;
  while (content.size() <= limit) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, block.data(), block.size()));
    if (count < 0) return std::nullopt;
    if (count == 0) return content;
    content.append(block.data(), static_cast<std::size_t>(count));
  }
  errno = EFBIG;
  return std::nullopt;
}

}  // namespace devbox::sys
