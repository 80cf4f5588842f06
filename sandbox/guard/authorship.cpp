#include "sandbox/guard/authorship.hpp"

#include "config/limits.hpp"
#include "sys/digest.hpp"
#include "sys/fields.hpp"

namespace devbox::sandbox {
namespace {

using namespace std::chrono_literals;
using sys::Path;

constexpr std::string_view format = "devbox made 1";
/// Between the announcement of a write and the file's time stamp, on a busy machine.
constexpr std::chrono::nanoseconds slack = 2s;
constexpr std::chrono::nanoseconds resolution = 100ms;
constexpr std::size_t most_writes = 10 * config::limits::masked_files;

/// An empty file says nothing about its writer, so only that very file counts.
std::string digest_of(const Snapshot& file) {
  return sys::sha256_hex(file.content.empty() ? file.identity : file.content);
}

}  // namespace

Authorship::Authorship(Path store) : store_(std::move(store)), files_(load()) {
  for (const auto& [path, digest] : files_) contents_.insert(digest);
}

Authorship::Digests Authorship::load() const {
  Digests files;
  const std::string bytes = read_own_file(store_);
  sys::FieldReader reader{bytes};
  if (reader.text() != format) return files;
  while (reader.has_more()) {
    const Path path = reader.text();
    files[path] = reader.text();
  }
  return files;
}

void Authorship::note_write(std::string_view name) {
  const std::lock_guard lock(mutex_);
  if (writes_.size() >= most_writes) writes_.clear();
  writes_.emplace(name, time_now() / resolution * resolution);
  reopened_.emplace(name);
}

void Authorship::note_plain_write(std::string_view name) {
  const std::lock_guard lock(mutex_);
  if (unsorted_.size() >= most_writes) unsorted_.pop_front();
  unsorted_.emplace_back(std::hash<std::string_view>()(name), time_now());
}

bool Authorship::wrote(const std::string& name, Time around) {
  const std::lock_guard lock(mutex_);
  if (plain_writes_.size() > 2 * most_writes) plain_writes_.clear();
  plain_writes_.insert(unsorted_.begin(), unsorted_.end());
  unsorted_.clear();
  const auto has = [&](const auto& writes, const auto& key) {
    return writes.lower_bound({key, around - slack}) != writes.upper_bound({key, around + slack});
  };
  return has(writes_, name) || has(writes_, std::string()) ||
         has(plain_writes_, std::hash<std::string_view>()(name));
}

std::vector<Path> Authorship::take_reopened() {
  std::set<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    names.swap(reopened_);
  }
  std::vector<Path> paths;
  if (names.empty()) return paths;
  for (const auto& [path, digest] : files_) {
    if (names.contains(path.filename())) paths.push_back(path);
  }
  return paths;
}

bool Authorship::remembers(const Path& path, const Snapshot& file) const {
  const auto found = files_.find(path);
  return found != files_.end() && found->second == digest_of(file);
}

bool Authorship::recognise(const Path& path) {
  // In this order, so that the content of a file without writers is final.
  const bool is_open = has_writers(path);
  const Snapshot file = Snapshot::of(path);
  const std::string name = path.filename();
  const bool written = open_.erase(file.identity) > 0 || wrote(name, file.changed) ||
                       (is_open && wrote(name, time_now()));
  if (written && is_open) open_.insert(file.identity);
  if (remembers(path, file)) return true;
  const std::string digest = digest_of(file);
  if (!written && !contents_.contains(digest)) return false;
  if (files_.size() >= config::limits::masked_files) return true;
  if (files_.insert_or_assign(path, digest).second) fresh_.insert(path);
  unsaved_[path] = digest;
  contents_.insert(digest);
  return true;
}

void Authorship::save(bool last) {
  if (unsaved_.empty() && (!last || files_.empty())) return;
  // Another run may have saved meanwhile.
  const Digests stored = load();
  Digests files = std::exchange(unsaved_, {});
  files.insert(stored.begin(), stored.end());
  if (last) std::erase_if(files, [](auto& file) { return !Snapshot::glance(file.first).exists(); });
  if (files == stored) return;
  sys::FieldWriter writer;
  writer.text(format);
  for (const auto& [path, digest] : files) writer.text(path.native()).text(digest);
  write_own_file(store_, writer.bytes);
}

}  // namespace devbox::sandbox
