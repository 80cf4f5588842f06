#include "workspace/gate/held.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

constexpr std::string_view format = "devbox held 1";

/// No file keeps the name that made it dangerous.
std::string name_for(const Path& path) { return sys::sha256_hex(path.native()).substr(0, 32); }

std::string stamp_of(const Path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return std::to_string(status.st_ino) + ' ' + std::to_string(since_epoch(status.st_mtim).count());
}

std::optional<Change> decode(std::string_view bytes) {
  sys::FieldReader reader{bytes};
  if (reader.text() != format) return std::nullopt;
  Change change{reader.text(),
                static_cast<mode_t>(reader.number()),
                std::make_shared<const std::string>(reader.text()),
                std::chrono::nanoseconds(reader.number()),
                std::string(reader.text()),
                std::string(reader.text()),
                std::string(reader.text())};
  return reader.damaged ? std::nullopt : std::optional(std::move(change));
}

}  // namespace

std::vector<std::string> HeldChanges::profiles(const Path& state) {
  std::vector<std::string> names;
  for (const Path& directory : sys::children_of(state / "held"))
    names.push_back(directory.filename());
  return names;
}

HeldChanges::HeldChanges(const Path& state, const std::string& profile)
    : directory_(state / "held" / profile) {
  for (const Path& file : sys::children_of(directory_)) reload(file.filename());
}

const Change* HeldChanges::find(const Path& path) const {
  const auto found = changes_.find(path);
  return found == changes_.end() ? nullptr : &found->second;
}

std::vector<Path> HeldChanges::below(const Path& directory) const {
  std::vector<Path> paths;
  for (auto at = changes_.upper_bound(directory);
       at != changes_.end() && sys::is_within(at->first, directory); ++at) {
    paths.push_back(at->first);
  }
  return paths;
}

std::vector<Path> HeldChanges::in(const Path& directory) const {
  if (!has_any_in(directory.native())) return {};
  std::vector<Path> paths = below(directory);
  std::erase_if(paths, [&](const Path& path) { return path.parent_path() != directory; });
  return paths;
}

void HeldChanges::insert(Change change) {
  const Path path = change.path;
  erase(path);
  bytes_ += change.content->size();
  ++parents_[path.parent_path()];
  changes_.emplace(path, std::move(change));
}

void HeldChanges::erase(const Path& path) {
  const auto found = changes_.find(path);
  if (found == changes_.end()) return;
  bytes_ -= found->second.content->size();
  if (const std::string parent = path.parent_path(); --parents_[parent] == 0)
    parents_.erase(parent);
  changes_.erase(found);
}

void HeldChanges::put(Change change) {
  const Change* earlier = find(change.path);
  const std::size_t freed = earlier != nullptr ? earlier->content->size() : 0;
  if ((earlier == nullptr && changes_.size() >= config::limits::held_changes) ||
      bytes_ - freed + change.content->size() > config::limits::held_bytes) {
    throw std::system_error(EDQUOT, std::generic_category(), "too many changes are held");
  }
  insert(std::move(change));
}

void HeldChanges::save(const Path& path) {
  const Change& change = changes_.at(path);
  sys::FieldWriter writer;
  writer.text(format).text(path.native()).number(change.mode).text(*change.content);
  writer.number(change.modified.count()).text(change.base).text(change.base_text).text(change.run);
  sys::make_private_directories(directory_);
  const std::string name = name_for(path);
  around_write_(directory_ / name, path, [&] { write_own_file(directory_ / name, writer.bytes); });
  saved_[name] = path;
  stamps_[name] = stamp_of(directory_ / name);
}

void HeldChanges::drop(const Path& path) {
  if (!changes_.contains(path)) return;
  // `path` may be the change's own.
  const Path subject = changes_.at(path).path;
  const std::string name = name_for(subject);
  erase(subject);
  stamps_.erase(name);
  if (saved_.erase(name) > 0)
    around_write_(directory_ / name, subject, [&] { ::unlink((directory_ / name).c_str()); });
}

std::vector<std::string> HeldChanges::changed_files() {
  // Time stamps are coarse, so a second change within the same tick would go unseen.
  constexpr std::chrono::milliseconds tick{20};
  struct stat status{};
  if (::stat(directory_.c_str(), &status) < 0) return {};
  const auto changed = since_epoch(status.st_ctim);
  if (changed == listed_at_) return {};
  const bool settled = changed + tick < time_now();
  const sys::Descriptor listing = sys::open_at(AT_FDCWD, directory_, O_RDONLY, sys::Links::follow);
  if (!listing) sys::throw_errno("cannot list " + directory_.native());
  std::map<std::string, std::string> stamps;
  std::vector<std::string> names;
  for_each_entry(listing.get(), [&](const DirectoryEntry& entry) {
    const std::string name(entry.name);
    const std::string& stamp = stamps[name] = stamp_of(directory_ / name);
    if (stamp != stamps_[name]) names.push_back(name);
  });
  for (const auto& [name, path] : saved_) {
    if (!stamps.contains(name)) names.push_back(name);
  }
  stamps_ = std::move(stamps);
  listed_at_ = settled ? changed : std::chrono::nanoseconds();
  return names;
}

Path HeldChanges::reload(const std::string& name) {
  if (name.starts_with('.')) return {};
  stamps_[name] = stamp_of(directory_ / name);
  if (auto change = decode(read_own_file(directory_ / name))) {
    Path path = saved_[name] = change->path;
    insert(*std::move(change));
    return path;
  }
  stamps_.erase(name);
  const auto known = saved_.extract(name);
  if (!known) return {};
  erase(known.mapped());
  return known.mapped();
}

}  // namespace devbox::workspace
