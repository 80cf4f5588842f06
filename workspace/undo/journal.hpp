#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sys/fields.hpp"
#include "sys/file.hpp"
#include "workspace/undo/stamp.hpp"

/// A run's directory in the store holds its `journal`, and the old content of each file under the
/// file's number. The journal numbers the files that the run meets, and says which path has which.
namespace devbox::workspace::undo {

/// Zero stands for no file.
using FileId = std::uint32_t;

/// What has made a journal.
struct Author {
  enum class Kind : std::uint8_t { run, undo, direct };

  Kind kind = Kind::run;
  std::string title;  ///< The program that ran, or the run that was undone.
};

/// Appends to a journal, which it holds locked. Nothing is made until the first `flush`.
class JournalWriter {
 public:
  JournalWriter(sys::Path directory, const Author& author);

  /// A file that was there, or with `made` a new one.
  FileId add(const Stamp& stamp, bool made);
  /// An empty `stamp` says that someone else has written it too.
  void restamp(FileId file, const Stamp& stamp);
  /// Whether the old content has left the file. Otherwise it is still the file's start.
  void set_overwritten(FileId file, bool overwritten);
  void assign(std::string_view path, FileId from, FileId to);
  /// `path` stores the held change to `subject`.
  void name_subject(std::string_view path, std::string_view subject);
  void leave_out(std::string_view directory);
  /// Later changes are missing.
  void cut();

  /// Takes back what follows the first `size` bytes, which has no `add`.
  void retract(std::uint64_t size);

  /// False, with errno set, if the disk does not take it.
  bool flush();
  bool has_news() const { return news_; }
  std::size_t waiting_bytes() const { return fields_.bytes.size(); }
  std::uint64_t bytes() const { return written_ + waiting_bytes(); }
  /// The run's directory, once it has been flushed.
  const sys::Descriptor& directory() const { return opened_; }

 private:
  sys::FieldWriter& begin(char kind);
  void put(const Stamp& stamp);

  sys::Path directory_;
  sys::Descriptor opened_;
  sys::Descriptor file_;
  sys::FieldWriter fields_;
  bool news_ = false;
  std::uint64_t written_ = 0;
  FileId last_ = 0;
};

/// What a run has made of one path, all in all.
struct PathChange {
  /// The path that the user knows it by.
  const std::string& shown() const { return subject.empty() ? path : subject; }

  std::string path;
  std::string subject;  ///< If `path` stores a held change, what that is about.
  Stamp before;
  Stamp after;
  FileId old_file = 0;
  FileId new_file = 0;
  bool overwritten = false;  ///< The old content is in the store, or nowhere.
  bool shared = false;       ///< Someone else has written the new file too.
  /// The change at whose path the old file is now, if it has a name still.
  const PathChange* now_at = nullptr;
};

/// A journal as it is read. If someone else changed a path between two of the run's changes, its
/// history starts there. A torn end is ignored.
class RunRecord {
 public:
  /// Reads no more than the start. Throws for a later format.
  static Author author_of(const sys::Path& directory);

  explicit RunRecord(sys::Path directory);
  RunRecord(const RunRecord&) = delete;

  std::string run() const { return directory_.filename(); }
  const sys::Path& directory() const { return directory_; }
  const Author& author() const { return author_; }
  /// By path, so each directory comes before its entries.
  const std::vector<PathChange>& changes() const { return changes_; }
  /// The files that it has only given a new time.
  const std::vector<PathChange>& touched() const { return touched_; }
  /// Null if there is none.
  const PathChange* find(std::string_view path) const;
  /// The dependency and build directories that it has changed.
  const std::set<sys::Path>& left_out() const { return left_out_; }
  bool is_cut() const { return cut_; }
  /// Where the old content of a file is if it has been kept.
  sys::Path kept(FileId file) const { return directory_ / std::to_string(file); }

 private:
  sys::Path directory_;
  Author author_;
  std::vector<PathChange> changes_;
  std::vector<PathChange> touched_;
  std::set<sys::Path> left_out_;
  bool cut_ = false;
};

/// The name under which the store has an index of git's as the run wrote it.
std::string last_index_name(FileId file);

/// Whether the run that writes this directory is still going.
bool is_live(const sys::Path& directory);

}  // namespace devbox::workspace::undo
