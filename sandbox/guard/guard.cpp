#include "sandbox/guard/guard.hpp"

#include <dirent.h>
#include <poll.h>
#include <sys/inotify.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using namespace std::chrono_literals;
using sys::Path;

/// Closing an inotify instance takes longer than a short command runs, so watching starts late.
constexpr auto first_look = 25ms;
/// Lets a program finish writing a file before it is judged.
constexpr auto settling_time = 10ms;
/// Waking the guard slows a writer down. So after this many changes in a row, which no save of one
/// file makes, it rests between looks.
constexpr std::size_t busy = 64;
constexpr auto rest_when_busy = 1ms;
constexpr auto look_without_inotify = 500ms;

bool is_plain(unsigned char type) { return type == DT_REG || type == DT_DIR; }

}  // namespace

Guard::Guard(const FilePlan& plan)
    : site_(plan),
      masks_(site_),
      keeper_(site_),
      sockets_(site_),
      tree_([this](const Tree::Entry& entry) { return is_notable(entry); }),
      roots_(plan.guards.masked) {
  roots_.insert(roots_.end(), plan.records.begin(), plan.records.end());
  // The number changes with the names that are notable.
  sys::FieldWriter edition;
  edition.text("devbox tree 2");
  for (const std::string& glob : plan.guards.hide) edition.text(glob);
  edition_ = edition.bytes;
  tree_.load(plan.state / "tree", edition_);
  found_ = scan(tree_, roots_);
  memories_ = memories();
  if (!found_.denied) take_stock();
  // Made here, while the sandbox is still being built. A held call costs time, and a signal can
  // fail it, so a sandbox that cannot write on the host has none unless git needs a mask lifted.
  const bool writes = !plan.guards.writable.empty();
  if (writes || (!plan.guards.forked.empty() && (found_.denied || masks_.any_tracked()))) {
    filter_ =
        tripwire_filter({.writes = writes, .directories = writes && plan.guards.open_surroundings});
  }
}

void Guard::take_stock() {
  sockets_.choose(found_.notable);
  if (masks_.choose(found_.notable)) tree_.forget(site_.files.state / "tree");
  if (!keeper_.take_stock(landmarks_)) return;
  found_ = scan(tree_, roots_);
  keeper_.take_stock(landmarks_);
}

bool Guard::is_notable(const Tree::Entry& entry) const {
  if (entry.type == DT_SOCK || !landmark_name(entry.name).empty() || masks_.is_notable(entry))
    return true;
  return !is_plain(entry.type) && !site_.files.records.empty() &&
         sys::is_within_any(entry.directory, site_.files.records);
}

bool Guard::note(const Path& path) {
  const std::string name = path.filename();
  if (sys::is_within_any(path, site_.files.records)) {
    const mode_t mode = Snapshot::glance(path).mode;
    return mode != 0 && !is_plain(IFTODT(mode)) && landmarks_.insert(path).second;
  }
  const std::string_view landmark = landmark_name(name);
  return !landmark.empty() && landmarks_.insert(path.parent_path() / landmark).second;
}

Tree::Findings Guard::scan(Tree& tree, const std::vector<Path>& roots) {
  Tree::Findings findings = tree.scan(roots);
  for (const Path& path : findings.notable) note(path);
  return findings;
}

void Guard::interpose() {
  const Path& project = site_.plan.locations.project;
  std::vector<Path> below;
  for (const Mount& mount : site_.files.mounts) {
    if (mount.target != project && sys::is_within(mount.target, project) &&
        mount.kind != Mount::Kind::seal && !sys::is_within_any(mount.target, below)) {
      below.push_back(mount.target);
    }
  }
  site_.mounter->interpose(project, site_.files.state / "views" / site_.run,
                           site_.is_writable(project), below);
}

void Guard::pin_parents() {
  std::vector<Path> points = keeper_.mount_points();
  for (Path& path : masks_.paths()) points.push_back(std::move(path));
  for (const Mount& mount : site_.files.mounts) points.push_back(mount.target);
  std::set<Path> parents;
  for (const Path& point : points) {
    const Path root = site_.root_of(point);
    if (root.empty() || root == point) continue;
    for (Path at = point.parent_path(); at != root && site_.is_writable(at);
         at = at.parent_path()) {
      parents.insert(at);
    }
  }
  site_.mounter->pin(parents);
}

void Guard::install(pid_t inside) {
  inside_ = inside;
  site_.mounter.emplace(inside, site_.files.state / "masks");
  if (found_.denied) {
    // In the sandbox's user namespace, no permission keeps this process from its user's files.
    found_ = scan(tree_, roots_);
    take_stock();
  }
  if (site_.plan.race_free) interpose();
  pin_parents();
  keeper_.apply();
  masks_.apply();
  sockets_.apply();
  keep_out_of_git(site_, masks_.paths_and_drafts(), keeper_.untracked());
}

bool Guard::deserves_watch(const Path& directory) const {
  if (site_.plan.race_free && has_component(directory, ".git")) return true;
  const std::string& text = directory.native();
  for (const char* busy : {"/.git/objects", "/.git/refs", "/.git/logs"}) {
    if (text.find(busy) != std::string::npos) return false;
  }
  return !is_dependency(directory, site_.root_of(directory));
}

void Guard::explore(Tree& tree, const std::vector<Path>& roots) {
  // What appears between reading a directory and watching it shows in the next round. A sandbox
  // can make directories faster than that, and is left to the last review.
  constexpr int most_rounds = 4;
  bool more = true;
  for (int round = 0; more && round < most_rounds; ++round) {
    const std::size_t known = landmarks_.size();
    const Tree::Findings findings = scan(tree, roots);
    const auto count =
        std::min(findings.directories.size(), 4 * config::limits::watched_directories);
    more = false;
    for (const Path directory : std::span(findings.directories).first(count)) {
      if (!deserves_watch(directory) || !watcher_->watch_arrivals(directory)) continue;
      if (site_.plan.race_free) watcher_->watch_closely(directory);
      more = true;
    }
    for (const Path& path : masks_.candidates(findings)) {
      sockets_.notice(path);
      // A masked file may have come back with its directory, whose watch went with the old one.
      if (masks_.concerns(path)) watcher_->watch_closely(path.parent_path());
      masks_.notice(path);
      if (masks_.is_unsettled() || landmarks_.size() != known || keeper_.concerns(path)) schedule();
    }
  }
}

void Guard::catch_up() {
  if (!watcher_) watcher_.emplace();
  for (const Path& path : masks_.paths()) {
    watcher_->watch_closely(path.parent_path());
    masks_.notice(path);
  }
  explore(tree_, roots_);
  site_.note_old_objects();
  behind_ = false;
}

void Guard::make_up_for_watches() {
  if (behind_ || !watcher_->is_starved()) return;
  behind_ = true;
  due_ = std::min(due_.value_or(Clock::time_point::max()), Clock::now() + look_without_inotify);
  // Nothing shows any more whether the sandbox wrote a file whose mount the host knocked off.
  keeper_.distrust_mounts();
  site_.report.add("failures", "inotify",
                   "inotify was used up, so the file guard looked only twice a second: raise the "
                   "sysctls fs.inotify.max_user_watches and max_user_instances");
}

void Guard::review() {
  if (behind_) catch_up();
  due_.reset();
  std::erase_if(landmarks_, [](const Path& path) { return !Snapshot::glance(path).exists(); });
  keeper_.review(landmarks_, false);
  site_.mounter->refresh_view();
  if (masks_.settle()) keep_out_of_git(site_, masks_.paths_and_drafts(), keeper_.untracked());
  if (masks_.is_unsettled() || keeper_.is_unsettled()) schedule();
  for (const Path& place : keeper_.places_to_watch()) {
    // It may have been written before the watch began.
    if (watcher_->watch_closely(place)) schedule();
  }
}

void Guard::schedule() {
  const auto soon = Clock::now() + settling_time;
  due_ = std::min(due_.value_or(soon), soon);
}

void Guard::on_change(const Path& path, std::uint32_t events) {
  using enum Keeper::Change;
  const bool arrived = (events & (IN_CREATE | IN_MOVED_TO)) != 0;
  if (arrived) masks_.notice(path);
  if (arrived && masks_.concerns(path)) watcher_->watch_closely(path.parent_path());
  if (arrived) keeper_.notice(path, (events & IN_CREATE) != 0 ? created : renamed_onto);
  if ((events & IN_MODIFY) != 0) keeper_.notice(path, written);
  if ((events & IN_CLOSE_WRITE) != 0) keeper_.notice(path, closed);
  if ((events & (IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE)) != 0) masks_.notice_write(path);
  if (site_.plan.race_free || masks_.is_unsettled() || keeper_.concerns(path)) schedule();
  if (!arrived) return;
  if (note(path)) schedule();
  if ((events & IN_ISDIR) == 0) {
    sockets_.notice(path);
  } else if (deserves_watch(path)) {
    // The run's own index would keep every directory that comes and goes.
    Tree passing([this](const Tree::Entry& entry) { return is_notable(entry); });
    explore(passing, {path});
  }
}

void Guard::yield(const Path& path) {
  if (keeper_.concerns(path)) site_.note_old_objects();
  site_.mounter->unpin_if_empty(path);
  masks_.yield(path);
  if (masks_.is_unsettled()) schedule();
  if (!masks_.holds(path)) keeper_.yield(path);
}

bool Guard::on_write(std::string_view name) {
  if (name == "index.lock") const std::lock_guard turn(site_.index_turn);
  return masks_.expect_write(name);
}

int Guard::on_trip(const Trip& trip) {
  switch (trip.kind) {
    using enum Trip::Kind;
    case nesting:
      // What the host has changed so far can still be told from the sandbox's doing.
      if (!std::exchange(nested_, true)) keeper_.review(landmarks_, false);
      keeper_.distrust_mounts();
      break;
    case removal: yield(trip.path); break;
    case lull: keeper_.check_at_lull(); break;
    case write: schedule(); break;
    case escape:
      // As it would beside any other project, where the directory can be read-only.
      if (site_.mounter->is_vacant(trip.path)) return EROFS;
  }
  return 0;
}

void Guard::watch(int listener, std::span<const int> ends) {
  std::optional<Tripwire> tripwire;
  if (listener < 0) {
    // Without it nothing says when git needs a file, or whether the mounts can be relied on.
    keeper_.distrust_mounts();
    for (const Path& path : keeper_.mount_points()) yield(path);
    masks_.expect_nothing();
  } else {
    tripwire.emplace(listener,
                     Tripwire::Interests{
                         std::bind_front(&Guard::on_write, this),
                         [this](std::string_view name) { return site_.mounter->has_touched(name); },
                         site_.plan.open_surroundings ? site_.plan.locations.project : Path()},
                     site_.lull, inside_);
  }
  due_ = Clock::now() + first_look;
  std::vector<pollfd> sources = {{-1, POLLIN, 0},
                                 {tripwire ? tripwire->descriptor() : -1, POLLIN, 0}};
  for (const int end : ends) sources.push_back({end, POLLIN, 0});
  const auto is_ready = [](const pollfd& source) { return source.revents != 0; };
  Clock::time_point last_change;
  std::size_t changes_in_a_row = 0;
  while (std::none_of(sources.begin() + 2, sources.end(), is_ready)) {
    if (due_ && *due_ <= Clock::now()) review();
    make_up_for_watches();
    sources[0].fd = watcher_ ? watcher_->descriptor() : -1;
    const auto wait =
        due_ ? std::max(std::chrono::ceil<std::chrono::milliseconds>(*due_ - Clock::now()), 0ms)
             : -1ms;
    if (::poll(sources.data(), sources.size(), static_cast<int>(wait.count())) <= 0) continue;
    if (is_ready(sources[0]) && !watcher_->drain([&](const Path& path, std::uint32_t events) {
          on_change(path, events);
        })) {
      behind_ = true;
      schedule();
    }
    if (is_ready(sources[1])) tripwire->drain([&](const Trip& trip) { return on_trip(trip); });
    if (!is_ready(sources[0])) continue;
    const auto before = std::exchange(last_change, Clock::now());
    changes_in_a_row = last_change - before < 4 * rest_when_busy ? changes_in_a_row + 1 : 0;
    if (changes_in_a_row > busy) ::poll(&sources[1], sources.size() - 1, rest_when_busy.count());
  }
}

std::map<Path, std::chrono::nanoseconds> Guard::memories() const {
  std::map<Path, std::chrono::nanoseconds> files;
  for (const Path& record : site_.files.records) {
    if (!S_ISDIR(Snapshot::glance(record / "memory").mode)) continue;
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(record / "memory", error), end;
         entry != end; entry.increment(error)) {
      if (const Snapshot file = Snapshot::glance(*entry); file.is_file())
        files[*entry] = file.changed;
    }
  }
  return files;
}

void Guard::report_memories() {
  const auto now = memories();
  std::map<Path, std::chrono::nanoseconds> changed;
  std::set_symmetric_difference(memories_.begin(), memories_.end(), now.begin(), now.end(),
                                std::inserter(changed, changed.end()));
  for (const auto& [path, time] : changed) {
    const char* verb = !now.contains(path)        ? "removed"
                       : memories_.contains(path) ? "changed"
                                                  : "added";
    site_.report.add("memory files", path,
                     std::string("Claude's memory: ") + verb + ' ' + site_.report.name(path));
  }
}

void Guard::report_surroundings() {
  const Path above = site_.plan.locations.project.parent_path();
  // What lands in the private home lasts, and `PrivateHome` names it.
  if (!site_.plan.open_surroundings || sys::is_within(above, site_.plan.locations.real_home))
    return;
  std::vector<std::string> names;
  for (const std::string& name : site_.mounter->names_in(above)) {
    const auto is_below = [&](const Mount& mount) {
      return sys::is_within(mount.target, above / name);
    };
    if (!name.starts_with('.') && std::ranges::none_of(site_.files.mounts, is_below)) {
      names.push_back(name);
    }
  }
  if (names.empty()) return;
  site_.report.add("surroundings", above,
                   "written to the sandbox's own " + above.native() +
                       ", and gone with it: " + Report::list(names));
}

void Guard::finish() {
  const Tree::Findings findings = scan(tree_, roots_);
  keeper_.review(landmarks_, true);
  keeper_.remove_unreachable(findings.directories);
  keeper_.finish();
  masks_.finish(masks_.candidates(findings));
  report_memories();
  report_surroundings();
  std::error_code ignored;
  if (site_.plan.race_free) {
    std::filesystem::remove_all(site_.files.state / "views" / site_.run, ignored);
  }
  tree_.save(site_.files.state / "tree", edition_);
}

}  // namespace devbox::sandbox
