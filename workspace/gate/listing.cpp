#include "workspace/gate/listing.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

namespace devbox::workspace {

sys::Descriptor open_listing(int base, const sys::Path& path) {
  return sys::open_at(base, path, O_RDONLY | O_DIRECTORY, sys::Links::refuse);
}

sys::Descriptor force_listing(const sys::Path& path) {
  sys::Descriptor opened = open_listing(AT_FDCWD, path);
  if (opened || errno != EACCES) return opened;
  const auto place = sys::open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY, sys::Links::refuse);
  const std::string name = "/proc/thread-self/fd/" + std::to_string(place.get());
  struct stat status{};
  if (!place || ::fstat(place.get(), &status) < 0 ||
      ::chmod(name.c_str(), (status.st_mode & ALLPERMS) | S_IRUSR) < 0) {
    return {};
  }
  opened = sys::open_at(AT_FDCWD, name, O_RDONLY, sys::Links::follow);
  ::chmod(name.c_str(), status.st_mode & ALLPERMS);
  return opened;
}

bool for_each_entry(int directory, const std::function<void(const DirectoryEntry&)>& visit) {
  alignas(dirent64) std::array<char, 16 << 10> buffer;
  for (ssize_t size = 0; (size = ::getdents64(directory, buffer.data(), buffer.size())) != 0;) {
    if (size < 0) return false;
    for (ssize_t at = 0; at < size;) {
      const auto* raw = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += raw->d_reclen;
      DirectoryEntry entry{raw->d_name, raw->d_type, raw->d_ino};
      if (entry.name == "." || entry.name == "..") continue;
      struct stat status;
      if (entry.type == DT_UNKNOWN &&
          ::fstatat(directory, raw->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        entry.type = IFTODT(status.st_mode);
      }
      visit(entry);
    }
  }
  return true;
}

}  // namespace devbox::workspace
