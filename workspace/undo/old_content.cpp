#include "workspace/undo/old_content.hpp"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "config/limits.hpp"
#include "workspace/gate/status.hpp"
#include "workspace/undo/copy.hpp"
#include "workspace/undo/paths.hpp"

namespace devbox::workspace::undo {
namespace {

constexpr std::uint64_t large_file = 1 << 20;
constexpr std::uint64_t copied_at_once = 32 << 20;

std::uint64_t space_of(const struct statx& status) { return status.stx_blocks * S_BLKSIZE; }

}  // namespace

int OldContent::check_room(const Entry& entry, bool copies) const {
  const std::uint64_t space = space_of(entry.status);
  const bool is_bulk = space > large_file && git_directory_of(entry.path).empty();
  // Data that goes first must leave room for the sources and the history.
  if (bytes_ + space > (is_bulk ? max_bytes_ - max_bytes_ / 4 : max_bytes_)) return EFBIG;
  struct statfs disk{};
  if (copies && space > large_file && ::fstatfs(directory(), &disk) == 0 &&
      disk.f_bavail * disk.f_bsize < space + config::limits::undo_free_bytes) {
    return ENOSPC;
  }
  return 0;
}

int OldContent::take(const Entry& entry, FileId file) {
  if (const int error = check_room(entry, false)) return error;
  if (::renameat(entry.directory, entry.name, directory(), std::to_string(file).c_str()) < 0)
    return errno;
  bytes_ += space_of(entry.status);
  return 0;
}

int OldContent::link(const Entry& entry, const std::string& name) {
  if (const int error = check_room(entry, false)) return error;
  if (::linkat(entry.directory, entry.name, directory(), name.c_str(), 0) < 0) return errno;
  bytes_ += space_of(entry.status);
  return 0;
}

int OldContent::copy_on(int from, Partial& partial, std::uint64_t size, Clock::time_point until) {
  while (partial.done < size) {
    if (Clock::now() > until) throw Unfinished{};
    const std::uint64_t end = std::min(size, partial.done + copied_at_once);
    if (!copy_bytes(from, partial.file.get(), partial.done, end)) return errno;
    partial.done = end;
  }
  copy_extended_attributes(from, partial.file.get());
  return 0;
}

int OldContent::copy(const Entry& entry, const std::string& name, std::uint64_t size,
                     Clock::time_point until) {
  sys::Descriptor place;
  if (*entry.name != '\0')
    place = sys::open_at(entry.directory, entry.name, O_PATH, sys::Links::refuse);
  const int handle = *entry.name != '\0' ? place.get() : entry.directory;
  struct statx status{};
  if (!look(handle, "", status) || key_of(status) != key_of(entry.status)) return ESTALE;
  const sys::Descriptor from = open_to_read(handle);
  if (!from) return errno;

  // Under its final name it is whole.
  const std::string draft = name + ".part";
  if (!partial_.contains(name)) {
    if (const int error = check_room(entry, true)) return error;
    auto file =
        sys::open_at(directory(), draft, O_WRONLY | O_CREAT | O_TRUNC, sys::Links::refuse, 0600);
    if (!file) return errno;
    partial_[name].file = std::move(file);
  }
  int error = copy_on(from.get(), partial_[name], size, until);
  partial_.erase(name);
  if (error == 0 && ::renameat(directory(), draft.c_str(), directory(), name.c_str()) < 0)
    error = errno;
  if (error != 0) ::unlinkat(directory(), draft.c_str(), 0);
  if (error == 0) bytes_ += space_of(status);
  return error;
}

void OldContent::discard(const std::string& name) {
  struct statx status{};
  if (look(directory(), name.c_str(), status) && ::unlinkat(directory(), name.c_str(), 0) == 0)
    bytes_ -= std::min(bytes_, space_of(status));
}

}  // namespace devbox::workspace::undo
