#include "workspace/git/added_objects.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::workspace::git {
namespace {

constexpr off_t key_size = sizeof(ObjectKey);

/// A write that was cut short may have left a part of a key.
off_t end_of_keys(int file) {
  const off_t end = ::lseek(file, 0, SEEK_END);
  if (end < 0) sys::throw_errno("cannot read which git objects sandboxes have added");
  return end - end % key_size;
}

}  // namespace

AddedObjects::AddedObjects(const config::Locations& locations) {
  // The first stays the same whatever a sandbox makes of `.git`.
  std::set<sys::Path> repositories{locations.project / ".git"};
  if (const auto repository = find_repository(locations.project))
    repositories.insert(repository->common);
  const sys::Path directory = locations.state / "added-objects";
  sys::make_private_directories(directory);
  for (const sys::Path& repository : repositories) {
    const sys::Path path = directory / sys::sha256_hex(repository.native());
    files_.push_back({sys::open_at(AT_FDCWD, path, O_RDWR | O_CREAT, sys::Links::follow, 0600)});
    if (!files_.back().descriptor) sys::throw_errno("cannot open " + path.native());
  }
}

void AddedObjects::add(const std::vector<ObjectKey>& keys) {
  if (keys.empty()) return;
  for (const File& each : files_) {
    const int file = each.descriptor.get();
    const bool done = ::flock(file, LOCK_EX) == 0 &&
                      ::lseek(file, end_of_keys(file), SEEK_SET) >= 0 &&
                      sys::write_all(file, bytes_of_keys(keys));
    const int cause = errno;
    ::flock(file, LOCK_UN);
    errno = cause;
    if (!done) sys::throw_errno("cannot record which git objects the sandbox has added");
  }
}

void AddedObjects::read_more(File& file) {
  constexpr off_t batch = 1 << 20;
  const off_t end = end_of_keys(file.descriptor.get());
  while (file.read < end) {
    std::string bytes(static_cast<std::size_t>(std::min(batch, end - file.read)), '\0');
    if (::pread(file.descriptor.get(), bytes.data(), bytes.size(), file.read) != std::ssize(bytes))
      sys::throw_errno("cannot read which git objects sandboxes have added");
    std::ranges::copy(keys_of_bytes(bytes), std::back_inserter(recent_));
    file.read += std::ssize(bytes);
  }
}

bool AddedObjects::has(const ObjectKey& key) {
  constexpr std::size_t most_unsorted = 1024;
  for (File& file : files_) read_more(file);
  if (recent_.size() > most_unsorted) {
    sort_keys(recent_);
    const auto middle = sorted_.insert(sorted_.end(), recent_.begin(), recent_.end());
    std::inplace_merge(sorted_.begin(), middle, sorted_.end());
    recent_ = std::vector<ObjectKey>();
  }
  return std::ranges::binary_search(sorted_, key) || std::ranges::count(recent_, key) > 0;
}

ObjectKey AddedObjects::key_of_file(int file) {
  struct statx status{};
  sys::checked(::statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status),
               "cannot look at a pack's index");
  const std::string identity =
      fmt::format("{} {} {}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
  return key_of_loose(sys::sha256_hex(identity).substr(0, 38)).value_or(ObjectKey());
}

}  // namespace devbox::workspace::git
