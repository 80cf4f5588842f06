#include "sandbox/guard/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "sandbox/guard/snapshot.hpp"
#include "sys/fields.hpp"
#include "sys/shortage.hpp"

namespace devbox::sandbox {
namespace {

constexpr std::size_t directories_per_thread = 48;
constexpr std::size_t most_threads = 8;
constexpr std::size_t entries_worth_saving = 2000;

/// Time stamps are coarse, so a second change within the same tick would go unseen.
bool has_settled(const timespec& changed) {
  using namespace std::chrono_literals;
  return since_epoch(changed) + (changed.tv_nsec == 0 ? 2000ms : 20ms) < time_now();
}

/// git can pass through a directory that cannot be listed, so its owner lists it all the same.
sys::Descriptor open_closed(const std::string& path, mode_t mode) {
  const sys::Descriptor place =
      sys::open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY, sys::Links::refuse);
  const std::string name = "/proc/thread-self/fd/" + std::to_string(place.get());
  if (!place || ::chmod(name.c_str(), (mode & ALLPERMS) | S_IRUSR) < 0) return {};
  sys::Descriptor opened = sys::open_at(AT_FDCWD, name, O_RDONLY, sys::Links::follow);
  ::chmod(name.c_str(), mode & ALLPERMS);
  return opened;
}

template <typename Visit>
void for_each_path(const std::string& directory, std::string_view names, Visit visit) {
  while (!names.empty()) {
    const std::size_t end = names.find('/');
    std::string path;
    path.reserve(directory.size() + 1 + end);
    visit(std::move(path.append(directory).append(1, '/').append(names.substr(0, end))));
    names.remove_prefix(end + 1);
  }
}

}  // namespace

void Tree::list(Known& known, int descriptor) const {
  auto& [path, directory] = known;
  alignas(dirent64) std::array<char, 32 << 10> buffer;
  for (ssize_t size = 0; (size = ::getdents64(descriptor, buffer.data(), buffer.size())) != 0;) {
    if (size < 0) {
      directory.changed = 0;
      return;
    }
    for (ssize_t at = 0; at < size;) {
      const auto* raw = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += raw->d_reclen;
      Entry entry{path, raw->d_name, raw->d_type, raw->d_ino};
      if (entry.name == "." || entry.name == "..") continue;
      struct stat status;
      if (entry.type == DT_UNKNOWN &&
          ::fstatat(descriptor, raw->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        entry.type = IFTODT(status.st_mode);
      }
      ++directory.entries_read;
      if (entry.type == DT_DIR) directory.children.append(entry.name) += '/';
      if (notable_(entry)) directory.notable.append(entry.name) += '/';
    }
  }
}

void Tree::refresh(Known& known) const {
  auto& [path, directory] = known;
  struct stat status{};
  const auto look = [&](int base, const char* name, int flags) {
    return ::fstatat(base, name, &status, flags) == 0 && S_ISDIR(status.st_mode);
  };
  const auto changed = [&] {
    return static_cast<std::uint64_t>(since_epoch(status.st_ctim).count());
  };
  if (directory.changed != 0 && look(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW) &&
      directory.changed == changed() && directory.inode == status.st_ino) {
    return;
  }
  directory = {.scan = directory.scan};
  sys::Descriptor opened = sys::open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, sys::Links::refuse);
  directory.denied = !opened && errno == EACCES;
  if (directory.denied && look(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW)) {
    opened = open_closed(path, status.st_mode);
  }
  if (!opened) directory.error = errno;
  if (!opened || !look(opened.get(), "", AT_EMPTY_PATH)) return;
  directory.denied = directory.denied || (status.st_mode & S_IXUSR) == 0;
  directory.inode = status.st_ino;
  directory.changed = has_settled(status.st_ctim) && !directory.denied ? changed() : 0;
  list(known, opened.get());
}

void Tree::refresh_all(const std::vector<Known*>& level) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    constexpr std::size_t batch = 8;
    for (std::size_t start = 0; (start = next.fetch_add(batch)) < level.size();) {
      for (std::size_t i = start; i < std::min(start + batch, level.size()); ++i)
        refresh(*level[i]);
    }
  };
  std::size_t threads = std::min(level.size() / directories_per_thread, most_threads);
  if (threads > 1) threads = std::min<std::size_t>(threads, std::thread::hardware_concurrency());
  std::vector<std::jthread> helpers;
  for (std::size_t i = 1; i < threads; ++i) {
    helpers.emplace_back([&] {
      // A process cannot change mount namespace while it shares its root with a thread, even a
      // joined one. A table of descriptors for each also spares them its lock.
      ::unshare(CLONE_FS | CLONE_FILES);
      work();
    });
  }
  work();
}

Tree::Findings Tree::scan(const std::vector<sys::Path>& roots) {
  ++scans_;
  Findings findings;
  std::vector<Known*> next;
  const auto enqueue = [&](std::string path) {
    Known& known = *directories_.try_emplace(std::move(path)).first;
    if (std::exchange(known.second.scan, scans_) != scans_) next.push_back(&known);
  };
  for (const sys::Path& root : roots) enqueue(root);
  while (!next.empty()) {
    const std::vector<Known*> level = std::exchange(next, {});
    refresh_all(level);
    for (Known* known : level) {
      auto& [path, directory] = *known;
      sys::throw_if_shortage(directory.error, path);
      entries_read_ += std::exchange(directory.entries_read, 0);
      findings.denied = findings.denied || directory.denied;
      findings.directories.push_back(path);
      for_each_path(path, directory.children, enqueue);
      for_each_path(path, directory.notable,
                    [&](std::string found) { findings.notable.emplace(std::move(found)); });
    }
  }
  return findings;
}

void Tree::load(const sys::Path& file, std::string_view edition) {
  const std::string bytes = read_own_file(file);
  sys::FieldReader reader{bytes};
  if (reader.text() != edition) return;
  directories_.reserve(bytes.size() / 64);
  while (reader.has_more()) {
    Directory& directory = directories_[std::string(reader.text())];
    directory.inode = reader.number();
    directory.changed = reader.number();
    directory.children = reader.text();
    directory.notable = reader.text();
  }
  if (reader.damaged) directories_.clear();
}

void Tree::forget(const sys::Path& file) {
  directories_.clear();
  ::unlink(file.c_str());
}

void Tree::save(const sys::Path& file, std::string_view edition) const {
  if (entries_read_ < entries_worth_saving) return;
  sys::FieldWriter writer;
  writer.text(edition);
  for (const auto& [path, directory] : directories_) {
    if (directory.scan != scans_) continue;
    writer.text(path).number(directory.inode).number(directory.changed);
    writer.text(directory.children).text(directory.notable);
  }
  write_own_file(file, writer.bytes);
}

}  // namespace devbox::sandbox
