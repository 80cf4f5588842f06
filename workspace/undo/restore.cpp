#include "workspace/undo/restore.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <ranges>
#include <unordered_map>

#include "sys/error.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/gate/status.hpp"
#include "workspace/undo/copy.hpp"
#include "workspace/undo/paths.hpp"
#include "workspace/undo/recorder.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Descriptor;
using sys::Path;

/// A sandbox reads no file of such a name. What a kill leaves goes when the step is taken again.
constexpr const char* draft_name = ".devbox-undo.tmp";

void require(int error) {
  if (error != 0) throw sys::Error(std::strerror(error));
}

void require_call(bool succeeded) { require(succeeded ? 0 : errno); }

/// A name in a directory that stays open.
struct Located {
  std::shared_ptr<const Descriptor> directory;
  Entry entry;
};

class Restorer {
 public:
  Restorer(const RunRecord& record, const std::vector<Step>& steps, RestoredTimes& times,
           const std::string& id)
      : record_(record),
        times_(times),
        recorder_(record.directory().parent_path() / id, {Author::Kind::undo, record.run()},
                  UINT64_MAX, {.on_loss = [](std::string_view, int error) {
                    throw sys::Error(std::string("what is there cannot be kept: ") +
                                     std::strerror(error));
                  }}) {
    for (const Step& step : steps) {
      if (step.obstacle != Obstacle::none) continue;
      steps_.push_back(&step);
      open_[step.change] = &step;
    }
  }

  std::map<std::string, std::string> run() {
    each(steps_, [&](const Step& step) { open_up(step); });
    each(steps_, [&](const Step& step) { secure_source(step); });
    each(steps_, [&](const Step& step) { make_directory(step); });
    each(steps_, [&](const Step& step) { move_back(step); });
    each(std::views::reverse(steps_), [&](const Step& step) { clear(step); });
    each(steps_, [&](const Step& step) { put_back(step); });
    each(std::views::reverse(steps_), [&](const Step& step) { set_directory_mode(step); });
    for (const auto& [path, mode] : std::views::reverse(opened_up_))
      ::chmod(descriptor_path(open_directory(path).get()).c_str(), mode);
    recorder_.finish();
    return std::move(failures_);
  }

 private:
  template <typename Steps, typename Take>
  void each(const Steps& steps, const Take& take) {
    for (const Step* step : steps) {
      try {
        if (open_.contains(step->change)) take(*step);
      } catch (const sys::Error& error) {
        failures_[step->change->shown()] = error.what();
        open_.erase(step->change);
        // It has the only copy.
        open_.erase(step->source);
      }
    }
  }

  static Descriptor open_directory(const Path& path) {
    return sys::open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY, sys::Links::refuse);
  }

  void allow_changes(const Descriptor& directory, const Path& path) {
    struct stat status{};
    if (::fstat(directory.get(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU &&
        ::chmod(descriptor_path(directory.get()).c_str(), status.st_mode | S_IRWXU) == 0)
      opened_up_.emplace(path, status.st_mode);
  }

  /// `path` must outlive the result. The directories above it are made if need be.
  Located locate(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    if (const std::string parent = path.substr(0, slash); !parent_ || parent != parent_path_) {
      Descriptor directory = open_directory(parent);
      if (!directory && errno == ENOENT) {
        make(locate(parent), ACCESSPERMS);
        directory = open_directory(parent);
      }
      if (!directory && errno == ELOOP) throw sys::Error("a directory above it is a link now");
      require_call(static_cast<bool>(directory));
      allow_changes(directory, parent);
      parent_ = std::make_shared<const Descriptor>(std::move(directory));
      parent_path_ = parent;
    }
    Located found{parent_, {parent_->get(), path.c_str() + slash + 1, path, {}}};
    if (!look(found.entry.directory, found.entry.name, found.entry.status)) found.entry.status = {};
    return found;
  }

  /// Throws if it has changed since the steps were found, other than by being cleared.
  Located locate(const Step& step) {
    Located found = locate(step.change->path);
    const Stamp now = found.entry.stamp();
    if (now.exists() && now != step.found && !(now.is_directory() && step.found.is_directory()))
      throw sys::Error("it has just changed");
    return found;
  }

  void make(Located place, mode_t mode) {
    Entry& entry = place.entry;
    require_call(::mkdirat(entry.directory, entry.name, mode) == 0 &&
                 look(entry.directory, entry.name, entry.status));
    recorder_.note_made(entry, false);
  }

  void open_up(const Step& step) {
    if (step.found.is_directory())
      allow_changes(open_directory(step.change->path), step.change->path);
  }

  /// Old content that no rename can bring back goes to the run's store, before its file does.
  void secure_source(const Step& step) {
    const PathChange& change = *step.change;
    if (step.source == nullptr) return;
    const Located source = locate(step.source->path);
    const bool is_whole =
        source.entry.status.stx_size == change.before.size && source.entry.status.stx_nlink == 1;
    const bool goes =
        step.source == &change || (open_.contains(step.source) && !step.source->before.exists() &&
                                   !step.found.is_directory());
    if (is_whole && goes && moving_.emplace(step.source, &step).second) return;
    const Descriptor from = open_file(source.entry.directory, source.entry.name);
    sys::replace_file(
        record_.kept(change.old_file),
        [&](int to) {
          require_call(copy_bytes(from.get(), to, 0, change.before.size));
          copy_extended_attributes(from.get(), to);
        },
        0600, sys::Links::follow);
  }

  void make_directory(const Step& step) {
    if (!step.change->before.is_directory() || step.found.is_directory()) return;
    Located place = locate(step);
    if (place.entry.exists()) require(recorder_.remove(place.entry));
    make(std::move(place), S_IRWXU);
  }

  /// Gives the open `file` of `entry` the mode and the time that the file of `step` is to have.
  void set_attributes(const Descriptor& file, Entry& entry, const Step& step, bool is_new_content) {
    const Stamp& before = step.change->before;
    std::chrono::nanoseconds time = before.modified;
    // git compares the time of its index with those of the files.
    if (is_new_content && step.change->subject.empty() && git_directory_of(entry.path).empty())
      time = time_now();
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, as_timespec(time)}};
    require_call(file && ::fchmod(file.get(), before.mode & ALLPERMS) == 0 &&
                 ::futimens(file.get(), times.data()) == 0 && look(file.get(), "", entry.status));
    if (time != before.modified) times_.add(entry.stamp(), before.modified);
  }

  /// Whatever its mode.
  static Descriptor open_file(int directory, const char* name) {
    Descriptor file(::openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno == EACCES)
      file = open_to_read(sys::open_at(directory, name, O_PATH, sys::Links::refuse).get());
    require_call(static_cast<bool>(file));
    return file;
  }

  void rename(const Entry& from, const Entry& to) {
    require(recorder_.rename(from, to, [&] {
      const auto move = [&](unsigned flags) {
        return ::renameat2(from.directory, from.name, to.directory, to.name, flags) == 0 ? 0
                                                                                         : errno;
      };
      // NFS takes no flags.
      const int error = move(to.exists() ? 0 : RENAME_NOREPLACE);
      return error == EINVAL ? move(0) : error;
    }));
  }

  void move_back(const Step& step) {
    const auto moving = moving_.find(step.source);
    if (moving == moving_.end() || moving->second != &step) return;
    const auto own = open_.find(step.source);
    if (own == open_.end()) throw sys::Error("the file that it was renamed to has just changed");
    const Located target = locate(step);
    Located source = locate(*own->second);
    if (!source.entry.exists()) throw sys::Error("it has just been removed");
    const bool replaces = step.source != step.change && target.entry.exists();
    if (replaces || source.entry.stamp() != step.change->before) {
      recorder_.prepare_change(source.entry, Recorder::no_content);
      set_attributes(open_file(source.entry.directory, source.entry.name), source.entry, step,
                     replaces);
      recorder_.note_content(source.entry.status, true);
    }
    if (step.source != step.change) rename(source.entry, target.entry);
    open_.erase(step.source);
    open_.erase(step.change);
  }

  void clear(const Step& step) {
    const Stamp& before = step.change->before;
    if (before.is_directory() || (before.exists() && !step.found.is_directory())) return;
    const Located place = locate(step);
    if (!step.change->subject.empty())
      recorder_.name_subject(place.entry.path, step.change->subject);
    if (place.entry.exists()) require(recorder_.remove(place.entry));
  }

  void fill(const Descriptor& file, const PathChange& change) {
    require_call(static_cast<bool>(file));
    if (change.before.size == 0) return;
    const Descriptor from = open_file(kept_.get(), std::to_string(change.old_file).c_str());
    require_call(copy_bytes(from.get(), file.get(), 0, change.before.size));
    copy_extended_attributes(from.get(), file.get());
  }

  void write_draft(Entry& draft, const Step& step) {
    const Stamp& before = step.change->before;
    const auto twin = restored_.find(step.change->old_file);
    if (twin != restored_.end() && before.is_file()) {
      const Descriptor place =
          sys::open_at(AT_FDCWD, twin->second->path, O_PATH, sys::Links::refuse);
      if (::linkat(AT_FDCWD, descriptor_path(place.get()).c_str(), draft.directory, draft.name,
                   AT_SYMLINK_FOLLOW) == 0)
        return require_call(look(draft.directory, draft.name, draft.status));
    }
    if (before.is_file()) {
      const Descriptor file(
          ::openat(draft.directory, draft.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
      fill(file, *step.change);
      return set_attributes(file, draft, step, step.found.is_file());
    }
    require_call((S_ISLNK(before.mode)
                      ? ::symlinkat(before.text.c_str(), draft.directory, draft.name)
                      : ::mknodat(draft.directory, draft.name, before.mode, 0)) == 0 &&
                 look(draft.directory, draft.name, draft.status));
  }

  void put_back(const Step& step) {
    const PathChange& change = *step.change;
    if (!change.before.exists() || change.before.is_directory()) return;
    Located target = locate(step);
    if (!change.subject.empty()) recorder_.name_subject(change.path, change.subject);
    Entry draft{target.entry.directory, draft_name, parent_path_ + '/' + draft_name, {}};
    if (cleaned_.insert(parent_path_).second) ::unlinkat(draft.directory, draft.name, 0);
    try {
      write_draft(draft, step);
      recorder_.note_made(draft, false);
      rename(draft, target.entry);
      restored_[change.old_file] = &change;
    } catch (const sys::Error&) {
      ::unlinkat(draft.directory, draft.name, 0);
      throw;
    }
  }

  void set_directory_mode(const Step& step) {
    const PathChange& change = *step.change;
    if (!change.before.is_directory()) return;
    const Descriptor directory = open_directory(change.path);
    Entry entry{directory.get(), "", change.path, {}};
    require_call(directory && look(directory.get(), "", entry.status));
    if (const auto earlier = opened_up_.extract(change.path))
      entry.status.stx_mode = earlier.mapped();
    recorder_.prepare_change(entry, Recorder::no_content);
    entry.status.stx_mode = change.before.mode;
    require_call(::chmod(descriptor_path(directory.get()).c_str(), change.before.mode & ALLPERMS) ==
                 0);
    recorder_.note_content(entry.status, true);
  }

  const RunRecord& record_;
  const Descriptor kept_ = open_directory(record_.directory());
  RestoredTimes& times_;
  Recorder recorder_;
  std::vector<const Step*> steps_;
  std::unordered_map<const PathChange*, const Step*> open_;
  std::unordered_map<const PathChange*, const Step*> moving_;  ///< Who takes the file of each path.
  std::map<std::string, mode_t> opened_up_;
  std::unordered_map<FileId, const PathChange*> restored_;
  std::set<std::string> cleaned_;
  std::shared_ptr<const Descriptor> parent_;
  std::string parent_path_;
  std::map<std::string, std::string> failures_;
};

}  // namespace

std::map<std::string, std::string> restore(const RunRecord& record, const std::vector<Step>& steps,
                                           RestoredTimes& times, const std::string& id) {
  return Restorer(record, steps, times, id).run();
}

}  // namespace devbox::workspace::undo
