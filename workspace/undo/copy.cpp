#include "workspace/undo/copy.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "sys/text.hpp"
#include "workspace/gate/status.hpp"

namespace devbox::workspace::undo {
namespace {

/// Below this, to look for holes costs more than it can save.
constexpr std::uint64_t smallest_sparse = 64 << 10;

bool copy_range(int from, int to, off64_t at, off64_t end) {
  while (at < end) {
    off64_t target = at;
    ssize_t size = ::copy_file_range(from, &at, to, &target, end - at, 0);
    // It works within one file system only (copy_file_range(2)).
    if (size < 0 && errno != ENOSPC && errno != EDQUOT && ::lseek(to, at, SEEK_SET) >= 0)
      size = ::sendfile(to, from, &at, end - at);
    if (size == 0) errno = ENODATA;
    if (size <= 0) return false;
  }
  return true;
}

}  // namespace

sys::Descriptor open_to_read(int place) {
  const std::string path = descriptor_path(place);
  const auto open = [&] { return sys::Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); };
  sys::Descriptor file = open();
  struct stat status{};
  if (file || errno != EACCES || ::fstat(place, &status) < 0 ||
      ::chmod(path.c_str(), status.st_mode | S_IRUSR) < 0) {
    return file;
  }
  file = open();
  ::chmod(path.c_str(), status.st_mode);
  return file;
}

bool copy_bytes(int from, int to, std::uint64_t start, std::uint64_t end) {
  auto at = static_cast<off64_t>(start);
  const auto last = static_cast<off64_t>(end);
  if (end < smallest_sparse) return copy_range(from, to, at, last);
  while (at < last) {
    const off64_t data = ::lseek(from, at, SEEK_DATA);
    if (data < 0 && errno != ENXIO) return false;
    if (data < 0 || data >= last) break;
    at = std::min(::lseek(from, data, SEEK_HOLE), last);
    if (at < 0 || !copy_range(from, to, data, at)) return false;
  }
  return ::ftruncate(to, last) == 0;
}

void copy_extended_attributes(int from, int to) {
  const ssize_t size = ::flistxattr(from, nullptr, 0);
  if (size <= 0) return;
  std::string names(size, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  if (::flistxattr(from, names.data(), names.size()) < 0) return;
  for (const std::string_view each : sys::split(names, '\0')) {
    const std::string name(each);
    const ssize_t length = ::fgetxattr(from, name.c_str(), value.data(), value.size());
    if (length >= 0) ::fsetxattr(to, name.c_str(), value.data(), length, 0);
  }
}

bool starts_alike(int first, int second, std::uint64_t size) {
  std::array<char, 32 << 10> left;
  std::array<char, 32 << 10> right;
  for (std::uint64_t at = 0; at < size; at += left.size()) {
    const auto wanted = static_cast<ssize_t>(std::min<std::uint64_t>(size - at, left.size()));
    if (::pread(first, left.data(), wanted, static_cast<off_t>(at)) != wanted ||
        ::pread(second, right.data(), wanted, static_cast<off_t>(at)) != wanted ||
        std::memcmp(left.data(), right.data(), wanted) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace devbox::workspace::undo
