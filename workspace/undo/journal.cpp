#include "workspace/undo/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "sys/error.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;

constexpr std::string_view format = "devbox undo 1";
constexpr const char* journal_name = "journal";

/// The first field of an entry.
namespace entry {
constexpr char old_file = 'f';
constexpr char new_file = 'n';
constexpr char stamp = 's';
constexpr char overwritten = 'o';
constexpr char path = 'p';
constexpr char subject = 'h';
constexpr char left_out = 'x';
constexpr char cut = 'c';
}  // namespace entry

Author read_author(sys::FieldReader& reader, const Path& directory) {
  if (reader.text() != format && !reader.damaged) {
    throw sys::Error(directory.native() + " was written by a later devbox",
                     "use that version, or remove it: devbox clean undo");
  }
  const auto kind = static_cast<Author::Kind>(reader.number());
  return {kind, std::string(reader.text())};
}

Stamp read_stamp(sys::FieldReader& reader) {
  return {static_cast<mode_t>(reader.number()), reader.number(),
          std::chrono::nanoseconds(reader.number()), std::string(reader.text())};
}

/// The state that a journal's entries lead to. It points into the journal's bytes.
struct Replay {
  struct File {
    Stamp first;  ///< Empty if the run made it.
    Stamp last;
    bool overwritten = false;
    bool shared = false;
  };
  struct Slot {
    FileId before = 0;
    FileId after = 0;
  };

  /// False at the end.
  bool step(sys::FieldReader& reader) {
    const auto id = [&] {
      const std::uint64_t number = reader.number();
      reader.damaged = reader.damaged || number >= files.size();
      return static_cast<FileId>(number);
    };
    const std::string_view kind = reader.text();
    switch (kind.empty() ? '\0' : kind[0]) {
      case entry::old_file:
      case entry::new_file: {
        const Stamp stamp = read_stamp(reader);
        files.push_back({kind[0] == entry::old_file ? stamp : Stamp(), stamp});
        break;
      }
      case entry::stamp: {
        const FileId file = id();
        const Stamp stamp = read_stamp(reader);
        if (reader.damaged) break;
        files[file].shared = !stamp.exists();
        if (stamp.exists()) files[file].last = stamp;
        break;
      }
      case entry::overwritten: {
        const FileId file = id();
        const bool overwritten = reader.number() != 0;
        if (!reader.damaged) files[file].overwritten = overwritten;
        break;
      }
      case entry::path: {
        const std::string_view path = reader.text();
        const Slot change{id(), id()};
        if (!reader.damaged) assign(path, change);
        break;
      }
      case entry::subject: {
        const std::string_view path = reader.text();
        subjects[path] = reader.text();
        break;
      }
      case entry::left_out:
        if (const std::string_view path = reader.text(); !reader.damaged) left_out.emplace(path);
        break;
      case entry::cut: cut = true; break;
      default: return false;
    }
    return !reader.damaged;
  }

  void assign(std::string_view path, Slot change) {
    const auto at = slots.try_emplace(path, change).first;
    Slot& slot = at->second;
    if (slot.after != change.before) slot.before = change.before;
    slot.after = change.after;
    if (slot.before == 0 && slot.after == 0) slots.erase(at);
  }

  std::vector<File> files{1};
  std::unordered_map<std::string_view, Slot> slots;
  std::unordered_map<std::string_view, std::string_view> subjects;
  std::set<Path> left_out;
  bool cut = false;
};

/// A new time alone is no change.
bool is_idle(const PathChange& change) {
  if (!change.before.is_file()) return change.before == change.after;
  return change.old_file == change.new_file && !change.overwritten && !change.shared &&
         change.before.mode == change.after.mode && change.before.size == change.after.size;
}

}  // namespace

JournalWriter::JournalWriter(Path directory, const Author& author)
    : directory_(std::move(directory)) {
  fields_.text(format).number(static_cast<unsigned>(author.kind)).text(author.title);
}

sys::FieldWriter& JournalWriter::begin(char kind) {
  news_ = true;
  return fields_.text({&kind, 1});
}

void JournalWriter::put(const Stamp& stamp) {
  fields_.number(stamp.mode).number(stamp.size).number(stamp.modified.count()).text(stamp.text);
}

FileId JournalWriter::add(const Stamp& stamp, bool made) {
  begin(made ? entry::new_file : entry::old_file);
  put(stamp);
  return ++last_;
}

void JournalWriter::restamp(FileId file, const Stamp& stamp) {
  begin(entry::stamp).number(file);
  put(stamp);
}

void JournalWriter::set_overwritten(FileId file, bool overwritten) {
  begin(entry::overwritten).number(file).number(overwritten ? 1 : 0);
}

void JournalWriter::assign(std::string_view path, FileId from, FileId to) {
  begin(entry::path).text(path).number(from).number(to);
}

void JournalWriter::name_subject(std::string_view path, std::string_view subject) {
  begin(entry::subject).text(path).text(subject);
}

void JournalWriter::leave_out(std::string_view directory) {
  begin(entry::left_out).text(directory);
}

void JournalWriter::cut() { begin(entry::cut); }

void JournalWriter::retract(std::uint64_t size) {
  if (size < written_) std::ignore = ::ftruncate(file_.get(), static_cast<off_t>(size));
  written_ = std::min(written_, size);
  fields_.bytes.resize(size - written_);
}

bool JournalWriter::flush() {
  if (!file_) {
    if (::mkdir(directory_.c_str(), 0700) < 0 && errno != EEXIST) return false;
    opened_ = sys::open_at(AT_FDCWD, directory_, O_PATH | O_DIRECTORY, sys::Links::follow);
    if (!opened_) return false;
    file_ = sys::open_at(opened_.get(), journal_name, O_WRONLY | O_CREAT, sys::Links::refuse, 0600);
    if (!file_) return false;
    ::flock(file_.get(), LOCK_EX);
  }
  const std::string& bytes = fields_.bytes;
  const ssize_t size =
      ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(written_));
  if (size < 0) return false;
  written_ += size;
  fields_.bytes.erase(0, size);
  news_ = !bytes.empty();
  errno = ENOSPC;
  return !news_;
}

Author RunRecord::author_of(const Path& directory) {
  const auto file = sys::open_at(AT_FDCWD, directory / journal_name, O_RDONLY, sys::Links::follow);
  std::array<char, 1024> start{};
  const ssize_t size = std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0);
  sys::FieldReader reader{{start.data(), static_cast<std::size_t>(size)}};
  return read_author(reader, directory);
}

RunRecord::RunRecord(Path directory) : directory_(std::move(directory)) {
  const std::string bytes = read_own_file(directory_ / journal_name);
  sys::FieldReader reader{bytes};
  author_ = read_author(reader, directory_);
  Replay replay;
  while (replay.step(reader)) {
  }
  left_out_ = std::move(replay.left_out);
  cut_ = replay.cut;

  std::vector<std::pair<std::string_view, Replay::Slot>> slots(replay.slots.begin(),
                                                               replay.slots.end());
  std::ranges::sort(slots, {}, [](const auto& slot) { return slot.first; });
  changes_.reserve(slots.size());
  std::vector<const PathChange*> holders(replay.files.size());
  for (const auto& [path, slot] : slots) {
    const Replay::File& old = replay.files[slot.before];
    const Replay::File& now = replay.files[slot.after];
    const auto subject = replay.subjects.find(path);
    PathChange change{
        .path = std::string(path),
        .subject = std::string(subject == replay.subjects.end() ? "" : subject->second),
        .before = old.first,
        .after = now.last,
        .old_file = old.first.exists() ? slot.before : 0,
        .new_file = slot.after,
        .overwritten = old.overwritten,
        .shared = now.shared};
    if (!is_idle(change)) {
      holders[slot.after] = &changes_.emplace_back(std::move(change));
    } else if (change.before != change.after) {
      touched_.push_back(std::move(change));
    }
  }
  for (PathChange& change : changes_) {
    if (change.before.exists())
      change.now_at = change.new_file == change.old_file ? &change : holders[change.old_file];
  }
}

const PathChange* RunRecord::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(
      changes_, path, {}, [](const PathChange& change) { return std::string_view(change.path); });
  return found != changes_.end() && found->path == path ? &*found : nullptr;
}

std::string last_index_name(FileId file) { return std::to_string(file) + ".index"; }

bool is_live(const Path& directory) {
  const auto file = sys::open_at(AT_FDCWD, directory / journal_name, O_RDONLY, sys::Links::follow);
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) < 0;
}

}  // namespace devbox::workspace::undo
