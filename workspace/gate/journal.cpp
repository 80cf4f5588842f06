#include "workspace/gate/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <span>
#include <vector>

#include "config/limits.hpp"
#include "sys/fields.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {

Journal::Journal(const sys::Path& file, std::string_view format) : format_(format) {
  const std::string bytes = read_own_file(file);
  sys::FieldReader reader{bytes};
  // A file of a later format is left as it is.
  const bool usable = bytes.empty() || reader.text() == format || reader.damaged;
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  while (usable && reader.has_more()) pairs.push_back({reader.text(), reader.text()});
  if (reader.damaged && !pairs.empty()) pairs.pop_back();
  const std::size_t surplus =
      pairs.size() - std::min(pairs.size(), config::limits::remembered_files);
  for (const auto& [key, value] : std::span(pairs).subspan(surplus))
    entries_[std::string(key)] = value;
  if (!bytes.empty() && (reader.damaged || surplus > config::limits::remembered_files / 4)) {
    sys::FieldWriter writer;
    writer.text(format);
    for (const auto& [key, value] : std::span(pairs).subspan(surplus)) writer.text(key).text(value);
    write_own_file(file, writer.bytes);
  }
  if (!usable) return;
  appending_ =
      sys::open_at(AT_FDCWD, file, O_WRONLY | O_CREAT | O_APPEND, sys::Links::follow, 0600);
}

const std::string* Journal::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

void Journal::set(const std::string& key, const std::string& value) {
  if (const std::string* known = find(key); known != nullptr && *known == value) return;
  if (entries_.size() > 2 * config::limits::remembered_files) entries_.clear();
  entries_[key] = value;
  if (!appending_ || ::flock(appending_.get(), LOCK_EX) < 0) return;
  const off_t end = ::lseek(appending_.get(), 0, SEEK_END);
  sys::FieldWriter writer;
  if (end == 0) writer.text(format_);
  if (!sys::write_all(appending_.get(), writer.text(key).text(value).bytes))
    std::ignore = ::ftruncate(appending_.get(), end);
  ::flock(appending_.get(), LOCK_UN);
}

}  // namespace devbox::workspace
