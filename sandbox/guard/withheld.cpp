#include "sandbox/guard/withheld.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "sandbox/guard/names.hpp"
#include "sandbox/guard/quarantine.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/fields.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::string_view format = "devbox withheld 1";
/// A pager or an editor can keep a git running for ever.
constexpr std::chrono::seconds longest_wait(30);

std::string stub_for(const Path& path) { return path.extension() == ".json" ? "{   }\n" : "   \n"; }

void remove_stub(const Path& path) {
  if (!Withheld::is_stub(path, Snapshot::of(path))) return;
  const auto parent = sys::open_at(AT_FDCWD, path.parent_path(), O_PATH, sys::Links::refuse);
  ::unlinkat(parent.get(), path.filename().c_str(), 0);
}

std::string unmarking_command(const Site& site, const Path& path) {
  const auto clear = [&](const char* mark) {
    return fmt::format("git -C {} update-index --no-{} -- {}", pasteable(path.parent_path()), mark,
                       pasteable(path.filename()));
  };
  const auto repository = site.repository_of(path);
  return clear("skip-worktree") +
         (repository && git::is_sparse(*repository) ? " && " + clear("assume-unchanged") : "");
}

std::string state_of(const Path& path) {
  const Snapshot file = Snapshot::of(path);
  return file.exists() && !Withheld::is_stub(path, file) ? sys::sha256_hex(file.content) : "";
}

}  // namespace

bool Withheld::is_stub(const Path& path, const Snapshot& file) {
  return file.is_file() && file.content == stub_for(path);
}

bool Withheld::concerns_git(const Path& path) {
  const auto repository = site_.repository_of(path);
  const auto own = site_.repository_of(site_.plan.locations.project / ".git");
  // A mount would keep a build or a test from removing a clone that it has just made.
  if (has_component(path, ".git") || !repository || !own ||
      !sys::is_within(repository->common, own->common)) {
    return false;
  }
  // In the order of git's own steps, so that none falls between two of these.
  if (site_.mounter->runs("git") || site_.is_index_locked(path)) return true;
  site_.indexes.clear();
  return site_.is_tracked(path);
}

void Withheld::add(const Path& path) {
  if (has_component(path, ".git") || !site_.repository_of(path)) return;
  all_.insert(path);
  reconsider(path);
}

void Withheld::reconsider(const Path& path) {
  if (!all_.contains(path)) return;
  shown_.erase(path);
  pending_.insert(path);
  last_added_ = Clock::now();
}

void Withheld::split(const Path& path, const Snapshot& found, const Snapshot& earlier) {
  add(path);
  if (earlier.exists()) {
    shown_[path] = site_.mounter->cover(path, found.content, found.mode);
    overwrite(path, earlier.content, earlier.mode);
  } else if (found.is_file()) {
    site_.mounter->cover(path, found.content, found.mode);
    overwrite(path, stub_for(path));
  } else {
    // A mount moves with the file that it is on.
    const Path draft = path.parent_path() / fmt::format(".devbox-{}.tmp", config::new_run_id());
    const auto parent = sys::open_at(AT_FDCWD, path.parent_path(), O_PATH, sys::Links::refuse);
    restore(draft, {S_IFREG | 0644, stub_for(path)});
    site_.mounter->redirect(draft, found.content);
    site_.mounter->touch(path);
    sys::checked(
        ::renameat(parent.get(), draft.filename().c_str(), parent.get(), path.filename().c_str()),
        "cannot quarantine " + path.native());
  }
}

bool Withheld::awaits(const Path& path) const {
  return !pending_.empty() && path.filename() == "index";
}

std::set<Path> Withheld::out_of_step(const std::set<Path>& paths) {
  std::set<Path> result;
  for (const auto& [path, committed] : site_.committed({paths.begin(), paths.end()})) {
    const Snapshot file = Snapshot::of(path);
    const auto repository = site_.repository_of(path);
    if (!file.exists() || is_stub(path, file) ||
        (file.content != committed && repository &&
         git::OldObjects(*repository, time_now()).has_blob(file.content))) {
      result.insert(path);
    }
  }
  return result;
}

std::set<Path> Withheld::mark(const std::set<Path>& paths, bool skipped) {
  std::set<Path> done;
  for (const auto& [index, names] : site_.by_index({paths.begin(), paths.end()})) {
    git::Index::Marking marking{names, skipped, site_.files.state / ("index-" + site_.run), user_,
                                group_};
    marking.must_wait = [this] { return is_busy(); };
    marking.turn = &site_.index_turn;
    for (const std::string& name : names) {
      const auto shown = shown_.find(index->work_tree() / name);
      if (shown != shown_.end()) marking.shown[name] = shown->second;
    }
    if (!index->mark(marking)) continue;
    for (const std::string& name : names) done.insert(index->work_tree() / name);
  }
  site_.indexes.clear();
  return done;
}

bool Withheld::is_patient() const { return Clock::now() < last_added_ + longest_wait; }

bool Withheld::is_busy() const {
  const auto is_locked = [&](const Path& path) { return site_.is_index_locked(path); };
  return !pending_.empty() &&
         ((is_patient() && site_.mounter->runs("git")) || std::ranges::any_of(pending_, is_locked));
}

bool Withheld::settle() {
  if (pending_.empty()) return true;
  const bool patient = is_patient();
  if (is_busy()) return !patient;
  site_.indexes.clear();
  std::set<Path> wanted = out_of_step(pending_);
  // The sandbox's git could not replace a marked file that it sees, unless it knows its stat data.
  std::erase_if(
      wanted, [&](const Path& path) { return !state_of(path).empty() && !shown_.contains(path); });
  std::set<Path> stale;
  for (const Path& path : pending_) {
    if (marked_.contains(path) && !wanted.contains(path) && site_.is_tracked(path))
      stale.insert(path);
  }
  const std::set<Path> cleared = mark(stale, false);
  for (const Path& path : cleared) marked_.erase(path);
  const std::set<Path> done = mark(wanted, true);
  marked_.insert(done.begin(), done.end());
  // A git that has started meanwhile may have read the index without the marks.
  if (cleared != stale || done != wanted || is_busy()) return !patient;
  std::erase_if(pending_, [&](const Path& path) {
    // A file in a merge conflict takes no mark until that is resolved.
    if (!done.contains(path) && site_.is_tracked(path) && state_of(path).empty()) return false;
    remove_stub(path);
    return true;
  });
  return true;
}

void Withheld::finish() {
  const Path store = site_.files.state / "withheld";
  const std::string bytes = read_own_file(store);
  if (bytes.empty() && all_.empty()) return;
  shown_.clear();
  pending_.clear();
  site_.indexes.clear();
  std::set<Path> restored = std::exchange(marked_, mark(out_of_step(all_), true));
  for (const Path& path : all_) remove_stub(path);

  std::map<Path, std::string> states;
  sys::FieldReader reader{bytes};
  for (const bool readable = reader.text() == format; readable && reader.has_more();) {
    const Path path = reader.text();
    states[path] = reader.text();
  }
  for (const Path& path : marked_) {
    states[path] = state_of(path);
    restored.erase(path);
  }
  // Under a mark, git would overlook the user's edits.
  for (const auto& [path, state] : states) {
    if (site_.is_writable(path) && state != state_of(path)) restored.insert(path);
  }
  std::erase_if(restored, [&](const Path& path) {
    if (site_.is_tracked(path)) return false;
    states.erase(path);
    return true;
  });
  for (const Path& path : mark(restored, false)) states.erase(path);

  for (const auto& [path, state] : states) {
    if (state.empty() || all_.contains(path) || !site_.is_writable(path)) continue;
    site_.report.add("withheld files", path,
                     fmt::format("{} is still older than git's, which is in quarantine; to see the "
                                 "difference: {} && git diff",
                                 site_.report.name(path), unmarking_command(site_, path)));
  }

  sys::FieldWriter writer;
  if (!states.empty()) writer.text(format);
  for (const auto& [path, state] : states) writer.text(path.native()).text(state);
  if (writer.bytes != bytes) write_own_file(store, writer.bytes);
}

std::string Withheld::unmarking(const Path& path) const {
  return marked_.contains(path) ? " && " + unmarking_command(site_, path) : "";
}

}  // namespace devbox::sandbox
