#pragma once

#include <functional>
#include <unordered_map>

#include "workspace/gate/file_event.hpp"
#include "workspace/undo/hard_links.hpp"
#include "workspace/undo/scope.hpp"

namespace devbox::workspace::undo {

/// Stands around each change to the host's files, and keeps what it takes to undo it. Content is
/// moved to the store when its last name goes, and copied before it is overwritten. A rename, an
/// append or a new mode copies nothing. Calls that keep content may throw `Unfinished`.
class Recorder {
 public:
  /// Makes the change, and returns its error number.
  using Act = std::function<int()>;

  struct Hooks {
    /// Without it, all is covered.
    std::function<Scope::Answer(std::string_view path, bool is_directory)> scope;
    /// Each change, with the left-out directory around it and a rename's source.
    std::function<void(FileEvent::Action, std::string_view path, std::string_view directory,
                       std::string_view from)>
        on_change;
    /// The old content at `path` cannot be kept, or with an empty one nothing can any more. The
    /// change goes ahead unless this throws. `error` is `EFBIG` for a limit.
    std::function<void(std::string_view path, int error)> on_loss;
    /// Where to look for the other names of a file that is changed in place.
    std::vector<sys::Path> roots;
    /// How long one call may copy.
    std::optional<std::chrono::milliseconds> time_share;
  };

  /// With a `max_bytes` of zero it only reports the changes.
  Recorder(const sys::Path& directory, const Author& author, std::uint64_t max_bytes, Hooks hooks);

  /// After `entry` was made. With `is_open`, `note_content` is to follow.
  void note_made(const Entry& entry, bool is_open);
  /// After `from` got the further name `path`.
  void note_link(const Entry& from, std::string_view path);

  // These return the error number.
  int remove(const Entry& entry);
  int rename(const Entry& from, const Entry& to, const Act& act);
  int exchange(const Entry& first, const Entry& second, const Act& act);
  /// For an `act` that puts anything at `path`. A `subject` says that it stores a held change.
  void replace(const sys::Path& path, const sys::Path& subject, const std::function<void()>& act);

  void name_subject(std::string_view path, std::string_view subject) {
    journal_.name_subject(path, subject);
  }

  static constexpr std::uint64_t no_content = UINT64_MAX;
  /// Before a file is changed in place, at or past `offset`. Returns the lowest offset that can be
  /// changed without another call, until `note_content` closes the change or `disown` does.
  std::uint64_t prepare_change(const Entry& entry, std::uint64_t offset);
  /// What has come of that so far.
  void note_content(const struct statx& status, bool closes);
  /// Someone else has written the file with this `key_of`.
  void disown(std::uint64_t key);

  /// Only what destroys content is on disk before it is done. The rest waits for this.
  void flush();
  bool has_news() const { return !stopped_ && journal_.has_news(); }
  /// Notes the size of the run's directory in it.
  void finish();

 private:
  using Action = FileEvent::Action;
  struct File {
    FileId id = 0;
    bool made = false;
    bool intact = false;    ///< It starts with old content that is not in the store.
    bool changing = false;  ///< So its stamp may be out of date.
    bool moved = false;
    bool named = false;       ///< The journal has all its names.
    std::uint64_t stamp = 0;  ///< A digest. Zero if someone else has written it.
    std::uint64_t old_size = 0;
    std::uint64_t copied = 0;
  };
  struct Move {
    std::string from;  ///< Either is empty if it is left out.
    std::string to;
    FileId file;
  };

  Scope::Answer scope_of(std::string_view path, mode_t mode);
  bool report(Action action, std::string_view path, mode_t mode, std::string_view from = {});
  void note_left_out(std::string_view directory);
  bool is_recording();
  bool write_ahead();
  void stop(int error);
  File& meet(const Entry& entry, bool made = false);
  void forget(const Entry& entry);
  void keep_copy(const Entry& entry, File& file);
  void plan_move(const Entry& from, const std::string& to, std::vector<Move>& moves);
  int move(const std::vector<Move>& moves, const Act& act);
  FileId refreshed_index(const Entry& entry);
  void keep_index(const Entry& from, const Entry& to);
  void begin_share();

  Hooks hooks_;
  sys::Path directory_;
  JournalWriter journal_;
  OldContent content_;
  HardLinks links_;
  bool stopped_;
  OldContent::Clock::time_point until_;
  std::unordered_map<std::uint64_t, File> files_;  ///< By `key_of`.
  std::set<std::string, std::less<>> left_out_;
  std::map<std::string, FileId> indexes_;
};

}  // namespace devbox::workspace::undo
