#include "workspace/gate/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "sys/fields.hpp"
#include "sys/shortage.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {
namespace {

constexpr std::size_t directories_per_thread = 48;
constexpr std::size_t most_threads = 8;
constexpr std::size_t entries_worth_saving = 2000;

/// Time stamps are coarse, so a second change within the same tick would go unseen.
bool has_settled(const timespec& changed) {
  using namespace std::chrono_literals;
  return since_epoch(changed) + (changed.tv_nsec == 0 ? 2000ms : 20ms) < time_now();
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
  const bool whole = for_each_entry(descriptor, [&](const DirectoryEntry& found) {
    const Entry entry{known.first, found.name, found.type};
    ++known.second.entries_read;
    if (entry.type == DT_DIR && !is_skipped_(entry))
      known.second.children.append(entry.name) += '/';
    known.second.notable = known.second.notable || is_notable_(entry);
  });
  if (!whole) known.second.changed = 0;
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
  const sys::Descriptor opened = force_listing(path);
  if (!opened) directory.error = errno;
  if (!opened || !look(opened.get(), "", AT_EMPTY_PATH)) return;
  directory.inode = status.st_ino;
  directory.changed = has_settled(status.st_ctim) ? changed() : 0;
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
  for (std::size_t i = 1; i < threads; ++i) helpers.emplace_back(work);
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
      findings.directories.push_back(path);
      for_each_path(path, directory.children, enqueue);
      if (directory.notable) findings.notable.push_back(path);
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
    directory.notable = reader.number() != 0;
  }
  if (reader.damaged) directories_.clear();
}

void Tree::save(const sys::Path& file, std::string_view edition) const {
  if (entries_read_ < entries_worth_saving) return;
  sys::FieldWriter writer;
  writer.text(edition);
  for (const auto& [path, directory] : directories_) {
    if (directory.scan != scans_) continue;
    writer.text(path).number(directory.inode).number(directory.changed);
    writer.text(directory.children).number(directory.notable);
  }
  write_own_file(file, writer.bytes);
}

}  // namespace devbox::workspace
