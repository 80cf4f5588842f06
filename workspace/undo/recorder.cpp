#include "workspace/undo/recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "config/limits.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/gate/status.hpp"
#include "workspace/git/index_entries.hpp"
#include "workspace/undo/paths.hpp"
#include "workspace/undo/store.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;
using Clock = OldContent::Clock;

constexpr std::size_t most_waiting_bytes = 64 << 10;
constexpr std::size_t most_named = 1000;

std::uint64_t digest_of(const Stamp& stamp) {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  return ((((stamp.modified.count() * odd) ^ stamp.size) * odd ^ stamp.mode) << 1) | 1;
}

/// Any other file could still be written in the store, and would not seem removed to its users.
bool is_last_use(const Entry& entry) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  return entry.status.stx_nlink == 1 &&
         is_alone(sys::Descriptor(::openat(entry.directory, entry.name, flags)).get());
}

int unlink_entry(const Entry& entry) {
  const int flags = S_ISDIR(entry.status.stx_mode) ? AT_REMOVEDIR : 0;
  return ::unlinkat(entry.directory, entry.name, flags) < 0 ? errno : 0;
}

}  // namespace

Recorder::Recorder(const Path& directory, const Author& author, std::uint64_t max_bytes,
                   Hooks hooks)
    : hooks_(std::move(hooks)),
      directory_(directory),
      journal_(directory, author),
      content_(journal_, max_bytes),
      links_(hooks_.roots,
             [this](std::string_view path) { return scope_of(path, S_IFDIR).is_covered(); }),
      stopped_(max_bytes == 0) {}

Scope::Answer Recorder::scope_of(std::string_view path, mode_t mode) {
  if (path.empty()) return {.ignored = true};
  return hooks_.scope ? hooks_.scope(path, S_ISDIR(mode)) : Scope::Answer();
}

/// Returns whether the path is covered.
bool Recorder::report(Action action, std::string_view path, mode_t mode, std::string_view from) {
  const Scope::Answer scope = scope_of(path, mode);
  if (scope.ignored) return false;
  if (hooks_.on_change) hooks_.on_change(action, path, scope.directory, from);
  note_left_out(scope.directory);
  return scope.is_covered();
}

void Recorder::note_left_out(std::string_view directory) {
  if (!directory.empty() && !stopped_ && left_out_.size() < most_named &&
      !left_out_.contains(directory)) {
    journal_.leave_out(*left_out_.emplace(directory).first);
  }
}

void Recorder::stop(int error) {
  journal_.cut();
  journal_.flush();
  hooks_.on_loss({}, error);
  stopped_ = true;
}

bool Recorder::write_ahead() {
  if (!stopped_ && !journal_.flush()) stop(errno);
  return !stopped_;
}

void Recorder::flush() {
  if (has_news()) write_ahead();
}

bool Recorder::is_recording() {
  if (stopped_) return false;
  if (files_.size() > config::limits::undo_files ||
      journal_.bytes() > config::limits::undo_journal_bytes) {
    stop(EFBIG);
  }
  return journal_.waiting_bytes() < most_waiting_bytes ? !stopped_ : write_ahead();
}

void Recorder::begin_share() {
  until_ = hooks_.time_share ? Clock::now() + *hooks_.time_share : Clock::time_point::max();
}

/// A file that someone else has changed since the run last did counts as another.
Recorder::File& Recorder::meet(const Entry& entry, bool made) {
  const Stamp stamp = entry.stamp();
  File& file = files_[key_of(entry.status)];
  if (!made && file.id != 0 && (file.changing || file.stamp == digest_of(stamp))) return file;
  if (const FileId own = made ? 0 : refreshed_index(entry)) {
    journal_.restamp(own, stamp);
    return file = {.id = own, .named = true, .stamp = digest_of(stamp)};
  }
  if (!made && file.copied > 0 && !file.moved && entry.status.stx_nlink == 1) {
    // Its path's history starts anew.
    content_.discard(std::to_string(file.id));
  }
  file = {.id = journal_.add(stamp, made),
          .made = made,
          .intact = !made && stamp.size > 0,
          .named = made,
          .stamp = digest_of(stamp),
          .old_size = stamp.size,
          .copied = made ? 0 : file.copied};
  return file;
}

void Recorder::forget(const Entry& entry) {
  if (entry.status.stx_nlink <= 1 || S_ISDIR(entry.status.stx_mode))
    files_.erase(key_of(entry.status));
}

void Recorder::keep_copy(const Entry& entry, File& file) {
  if (!file.intact || (!journal_.directory() && !write_ahead())) return;
  const int error = file.copied > config::limits::undo_recopied_bytes
                        ? EFBIG
                        : content_.copy(entry, std::to_string(file.id), file.old_size, until_);
  if (error != 0) hooks_.on_loss(entry.path, error);
  if (error == 0) file.copied += file.old_size;
  file.intact = false;
  journal_.set_overwritten(file.id, true);
}

void Recorder::note_made(const Entry& entry, bool is_open) {
  if (!report(Action::write, entry.path, entry.status.stx_mode) || !is_recording()) return;
  File& file = meet(entry, true);
  file.changing = is_open;
  journal_.assign(entry.path, 0, file.id);
}

void Recorder::note_link(const Entry& from, std::string_view path) {
  const bool arrives = report(Action::write, path, from.status.stx_mode);
  const bool is_covered = scope_of(from.path, from.status.stx_mode).is_covered();
  if ((!arrives && !is_covered) || !is_recording()) return;
  const FileId file = meet(from, !is_covered && !files_.contains(key_of(from.status))).id;
  if (is_covered) journal_.assign(from.path, file, file);
  if (arrives) journal_.assign(path, 0, file);
}

int Recorder::remove(const Entry& entry) {
  const mode_t mode = entry.status.stx_mode;
  const auto act = [&] { return unlink_entry(entry); };
  int error = 0;
  if (!scope_of(entry.path, mode).is_covered() || !is_recording()) {
    error = act();
  } else if (File& file = meet(entry); !file.intact) {
    error = move({{entry.path, {}, file.id}}, act);
  } else {
    begin_share();
    const Move removal{entry.path, {}, file.id};
    const bool is_last = is_last_use(entry);
    const auto take = [&] { return write_ahead() ? content_.take(entry, file.id) : ENOSPC; };
    if (is_last) journal_.set_overwritten(file.id, true);
    if (!is_last || move({removal}, take) != 0) {
      if (is_last) journal_.set_overwritten(file.id, false);
      keep_copy(entry, file);
      error = move({removal}, [&] {
        write_ahead();
        return act();
      });
    }
  }
  if (error != 0) return error;
  forget(entry);
  indexes_.erase(entry.path);
  report(Action::remove, entry.path, mode);
  return 0;
}

/// Adds `from`, and all that is below it.
void Recorder::plan_move(const Entry& from, const std::string& to, std::vector<Move>& moves) {
  const mode_t mode = from.status.stx_mode;
  const Scope::Answer source = scope_of(from.path, mode);
  if (!source.ignored) note_left_out(source.directory);
  const bool leaves = source.is_covered();
  const bool arrives = scope_of(to, mode).is_covered();
  if ((!leaves && !arrives) || !is_recording()) return;
  File& file = meet(from, !leaves && !files_.contains(key_of(from.status)));
  file.moved = true;
  if (!arrives) keep_copy(from, file);
  moves.push_back({leaves ? from.path : "", arrives ? to : "", file.id});
  if (!S_ISDIR(mode)) return;
  const sys::Descriptor listing = force_listing(from.path);
  std::vector<std::string> names;
  for_each_entry(listing.get(), [&](const DirectoryEntry& each) { names.emplace_back(each.name); });
  for (const std::string& name : names) {
    Entry below{listing.get(), name.c_str(), from.path + '/' + name, {}};
    if (look(listing.get(), below.name, below.status))
      plan_move(below, (to + '/').append(name), moves);
  }
}

int Recorder::move(const std::vector<Move>& moves, const Act& act) {
  const std::uint64_t start = journal_.bytes();
  for (const Move& each : moves) {
    if (!each.from.empty()) journal_.assign(each.from, each.file, 0);
  }
  for (const Move& each : moves) {
    if (!each.to.empty()) journal_.assign(each.to, 0, each.file);
  }
  const int error = act();
  if (error != 0) journal_.retract(start);
  return error;
}

/// The index that the run last wrote there, if git on the host has only looked at it since.
FileId Recorder::refreshed_index(const Entry& entry) {
  const auto last = indexes_.find(entry.path);
  if (last == indexes_.end()) return 0;
  const auto read = [](const Path& path) {
    return Snapshot::of(path, config::limits::git_answer_bytes).content;
  };
  const bool is_same =
      git::is_refresh_of(read(entry.path), read(directory_ / last_index_name(last->second)));
  return is_same ? last->second : 0;
}

/// git on the host rewrites its index at each look, and only its entries tell if that was all.
void Recorder::keep_index(const Entry& from, const Entry& to) {
  const auto file = files_.find(key_of(from.status));
  if (file == files_.end() || indexes_.size() == most_named || !write_ahead()) return;
  if (const FileId earlier = std::exchange(indexes_[to.path], file->second.id))
    content_.discard(last_index_name(earlier));
  content_.copy({to.directory, to.name, to.path, from.status}, last_index_name(file->second.id),
                from.status.stx_size);
}

int Recorder::rename(const Entry& from, const Entry& to, const Act& act) {
  // Two names of one file stay as they are (rename(2)).
  if (to.exists() && key_of(from.status) == key_of(to.status)) return act();
  begin_share();
  std::vector<Move> moves;
  plan_move(from, to.path, moves);
  File* linked = nullptr;
  const bool replaces = to.exists() && scope_of(to.path, to.status.stx_mode).is_covered();
  if (replaces && is_recording()) {
    File& old = meet(to);
    moves.push_back({to.path, {}, old.id});
    if (old.intact && is_last_use(to) && (journal_.directory() || write_ahead()) &&
        content_.link(to, std::to_string(old.id)) == 0) {
      linked = &old;
      journal_.set_overwritten(old.id, true);
    } else {
      keep_copy(to, old);
    }
  }
  // Unless it is on disk first, a kill could leave content under a name that nothing records.
  const bool is_own = moves.size() == 1 && !replaces && files_[key_of(from.status)].made;
  const int error = move(moves, [&] {
    if (!moves.empty() && !is_own) write_ahead();
    return act();
  });
  if (error != 0 && linked != nullptr) {
    content_.discard(std::to_string(linked->id));
    journal_.set_overwritten(linked->id, false);
  }
  if (error != 0) return error;
  if (to.exists()) forget(to);
  if (report(Action::rename, to.path, from.status.stx_mode, from.path) && is_git_index(to.path))
    keep_index(from, to);
  return 0;
}

int Recorder::exchange(const Entry& first, const Entry& second, const Act& act) {
  begin_share();
  std::vector<Move> moves;
  plan_move(first, second.path, moves);
  plan_move(second, first.path, moves);
  if (const int error = move(moves, [&] {
        flush();
        return act();
      }))
    return error;
  report(Action::rename, second.path, first.status.stx_mode, first.path);
  report(Action::rename, first.path, second.status.stx_mode, second.path);
  return 0;
}

void Recorder::replace(const Path& path, const Path& subject, const std::function<void()>& act) {
  const auto find = [&](sys::Descriptor& place) {
    place = sys::open_at(AT_FDCWD, path, O_PATH | O_NOFOLLOW, sys::Links::refuse);
    Entry entry{place.get(), "", path, {}};
    if (!place || !look(place.get(), "", entry.status)) entry.status = {};
    return entry;
  };
  sys::Descriptor old_place;
  sys::Descriptor new_place;
  const Entry old = find(old_place);
  const bool records =
      scope_of((subject.empty() ? path : subject).native(), old.status.stx_mode).is_covered() &&
      is_recording();
  FileId before = 0;
  if (records && !subject.empty()) journal_.name_subject(path.native(), subject.native());
  if (records && old.exists()) {
    File& file = meet(old);
    before = file.id;
    until_ = Clock::time_point::max();
    keep_copy(old, file);
    journal_.assign(path.native(), before, before);
    write_ahead();
  }
  act();
  const Entry now = find(new_place);
  if (now.exists() == old.exists() && key_of(now.status) == key_of(old.status)) return;
  if (old.exists()) forget(old);
  if (records) journal_.assign(path.native(), before, now.exists() ? meet(now, true).id : 0);
  if (records) write_ahead();
  if (subject.empty()) {
    report(now.exists() ? Action::write : Action::remove, path.native(),
           (now.exists() ? now : old).status.stx_mode);
  }
}

std::uint64_t Recorder::prepare_change(const Entry& entry, std::uint64_t offset) {
  const bool is_covered = scope_of(entry.path, entry.status.stx_mode).is_covered();
  const auto known = files_.find(key_of(entry.status));
  const bool goes_on = known != files_.end() && known->second.changing;
  std::uint64_t intact = 0;
  begin_share();
  // git renews the times of objects, and package managers set the modes of what they link.
  const bool is_routine = offset == no_content && (!is_covered || is_git_object(entry.path));
  const bool is_named = known != files_.end() && known->second.named &&
                        (goes_on || known->second.stamp == digest_of(entry.stamp()));
  const bool seeks = S_ISREG(entry.status.stx_mode) && !is_routine && !is_named && !stopped_ &&
                     entry.status.stx_nlink > (entry.path.empty() ? 0U : 1U);
  const std::vector<std::string> names =
      seeks ? links_.names_of(key_of(entry.status), until_) : std::vector<std::string>();
  if ((is_covered || !names.empty() || known != files_.end()) && is_recording()) {
    File& file = meet(entry);
    file.named = file.named || seeks;
    if (is_covered) journal_.assign(entry.path, file.id, file.id);
    for (const std::string& name : names) journal_.assign(name, file.id, file.id);
    if (file.intact && offset < file.old_size) {
      keep_copy(entry, file);
      write_ahead();
    }
    file.changing = true;
    intact = file.intact ? file.old_size : 0;
  }
  if (!goes_on) report(Action::write, entry.path, entry.status.stx_mode);
  return intact;
}

void Recorder::note_content(const struct statx& status, bool closes) {
  const auto known = files_.find(key_of(status));
  if (stopped_ || known == files_.end() || known->second.stamp == 0) return;
  File& file = known->second;
  const Stamp stamp = Stamp::of(-1, "", status);
  if (std::exchange(file.stamp, digest_of(stamp)) != digest_of(stamp))
    journal_.restamp(file.id, stamp);
  file.changing = file.changing && !closes;
}

void Recorder::disown(std::uint64_t key) {
  const auto known = files_.find(key);
  if (stopped_ || known == files_.end() || !known->second.changing) return;
  known->second.changing = false;
  known->second.stamp = 0;
  journal_.restamp(known->second.id, {});
}

void Recorder::finish() {
  flush();
  if (journal_.directory()) note_size(directory_, content_.bytes() + journal_.bytes());
}

}  // namespace devbox::workspace::undo
