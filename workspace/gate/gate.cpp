#include "workspace/gate/gate.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <system_error>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/git/lock_file.hpp"
#include "workspace/git/vetting.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;
using Source = Version::Source;
using Sight = Secrets::Sight;

std::shared_ptr<const std::string> shared(std::string text) {
  return std::make_shared<const std::string>(std::move(text));
}

bool has_patterns(const Place& place) {
  return place.guard == Guard::git_exclude || place.guard == Guard::git_attributes;
}

bool is_same(const Snapshot& left, const Snapshot& right) {
  return left.mode == right.mode && left.whole == right.whole && left.content == right.content;
}

/// The file that a git config's lock is the draft of.
Path locked_file(Path lock) { return lock.replace_extension(); }

}  // namespace

Snapshot Version::snapshot(const Path& path) const {
  if (!exists()) return {};
  return text ? Snapshot{.mode = mode, .content = *text, .modified = modified} : Snapshot::of(path);
}

Gate::Gate(const Plan& plan, Services services, std::chrono::nanoseconds launch)
    : plan_(plan),
      services_(std::move(services)),
      rules_(plan),
      history_(plan, rules_, services_, launch),
      secrets_(plan, rules_, history_, services_),
      survey_(plan, rules_, &secrets_),
      vetting_(plan, rules_, history_, links_),
      patterns_(secrets_, history_),
      held_(plan.state, plan.profile) {}

Place Gate::place_of(const Path& path) const {
  Place place = rules_.classify(path);
  if (const Snapshot host = Snapshot::glance(path); host.is_file())
    secrets_.refine(place, host.identity);
  return place;
}

Version Gate::present(const Path& path, const Place& place) {
  const Snapshot host = Snapshot::glance(path);
  Version version{Source::host, host.mode, nullptr, host.modified};
  if (has_patterns(place) && place.secret == Secret::none && (host.is_file() || !host.exists())) {
    const std::string& lines = patterns_.lines_for(path, place.guard);
    if (lines.empty()) return version;
    return {Source::changed, S_IFREG | 0644, shared(lines + Snapshot::of(path).content),
            host.modified};
  }
  if (!host.is_file()) {
    const bool unseen =
        place.unlisted && host.exists() && !revived_.contains(path) &&
        (place.store || (host.is_directory() ? plan_.reveal.empty() && !history_.tracks_below(path)
                                             : history_.tracked_id(path) == ""));
    return unseen ? Version() : version;
  }
  if (place.secret != Secret::none) {
    Sight sight = secrets_.show(path, place, host);
    if (sight.kind == Sight::Kind::stand_in && place.unlisted) return {};
    version.source = sight.kind == Sight::Kind::stand_in    ? Source::stand_in
                     : sight.kind == Sight::Kind::committed ? Source::changed
                                                            : Source::copy;
    version.text = std::move(sight.text);
    version.keys = std::move(sight.keys);
  } else if (place.guard == Guard::git_config || place.guard == Guard::git_lock) {
    const std::string content = Snapshot::of(path).content;
    version.text = shared(place.guard == Guard::git_lock ? "" : git::shown_config(content));
    version.source = *version.text == content ? Source::copy : Source::changed;
  }
  return version;
}

bool Gate::is_emptied(const Path& directory) {
  const Place place = rules_.classify(directory);
  return std::ranges::none_of(sys::children_of(directory), [&](const Path& child) {
    return is_listed(child, rules_.step(place, directory.native(), child.filename().native()));
  });
}

bool Gate::is_current(const Change& change, const Snapshot& host) {
  return change.base == host.stamp() && (!host.is_directory() || is_emptied(change.path));
}

Version Gate::show(const Path& path, const Place& place) {
  const Change* change = held_.find(path);
  if (change == nullptr) return present(path, place);
  const Snapshot host = Snapshot::glance(path);
  if (is_current(*change, host))
    return {Source::changed, change->mode, change->content, change->modified};
  Version version = present(path, place);
  if (place.guard == Guard::git_config && S_ISREG(change->mode) && host.is_file() &&
      !change->is_abandoned()) {
    if (auto merged = git::merge_config(*version.text, change->base_text, *change->content, false))
      return {Source::changed, version.mode, shared(*std::move(merged)), version.modified};
  }
  return version;
}

bool Gate::is_listed(const Path& path, const Place& place) {
  if (held_.find(path) != nullptr || place.unlisted) return show(path, place).exists();
  return true;
}

bool Gate::is_users_secret(const Path& path, const Place& place) {
  if (place.secret == Secret::none) return false;
  const Snapshot host = Snapshot::glance(path);
  // A link of the user's says which file is the secret.
  if (host.is_link()) return secrets_.concealed().contains(sys::ResolvedPath::of(path).end);
  return host.is_file() && secrets_.show(path, place, host).kind != Sight::Kind::open;
}

void Gate::note_leaving(const Path& path, StrayLinks& links) {
  // The user's own link may come back, as it does after `git stash -u`.
  const Snapshot link = Snapshot::of(path);
  if (link.is_link()) links.note_leaving(path, link.content);
}

void Gate::note_leaving(const Path& path) {
  StrayLinks links = stray_links();
  note_leaving(path, links);
}

void Gate::note_read(const Path& path, const Version& version) {
  constexpr std::size_t most = 1000;
  if (summary_.stand_ins.size() < most) summary_.stand_ins[path] = version.keys;
}

void Gate::check_writable(const Path& path, const Place& place) {
  if (path.native().size() >= PATH_MAX - NAME_MAX)
    throw std::system_error(ENAMETOOLONG, std::generic_category());
  if (place.guard != Guard::pid_file) return;
  const Snapshot host = Snapshot::of(path, 4096);
  const Change* own = held_.find(path);
  const auto pid = static_cast<pid_t>(sys::FieldReader::parse(host.content));
  // The server inside cannot see the one that runs outside, and would take over its data.
  if (host.whole && pid > 0 && (own == nullptr || !is_current(*own, host)) && ::kill(pid, 0) == 0)
    throw std::system_error(EBUSY, std::generic_category());
}

Gate::Base Gate::base_of(const Path& path, const Place& place) {
  Base base{Snapshot::glance(path).stamp()};
  if (place.guard == Guard::git_config) base.text = present(path, place).snapshot(path).content;
  if (place.guard == Guard::git_lock) {
    const Path config = locked_file(path);
    base.text = show(config, place_of(config)).snapshot(config).content;
  }
  return base;
}

void Gate::put(const Path& path, Snapshot wanted, Base base, pid_t writer) {
  const Place place = rules_.classify(path);
  if (writer != 0 && place.guard == Guard::pid_file) writers_[path] = writer;
  // The lock goes on standing for the config as it was when the lock was taken.
  if (const Change* lock = held_.find(path); lock != nullptr && place.guard == Guard::git_lock)
    base.text = lock->base_text;
  held_.put({path, wanted.mode, shared(std::move(wanted.content)),
             wanted.modified.count() != 0 ? wanted.modified : time_now(), std::move(base.stamp),
             std::move(base.text), plan_.run});
  if (!is_transient(place)) unsaved_.insert(path);
}

bool Gate::is_transient(const Place& place) const {
  return place.guard == Guard::git_lock || place.guard == Guard::pid_file;
}

void Gate::save(const Path& path) {
  if (unsaved_.contains(path) && held_.find(path) != nullptr) {
    held_.save(path);
    saved_.insert(path);
  }
  unsaved_.erase(path);
}

void Gate::change(const Path& path, const Place& place, Snapshot wanted) {
  put(path, std::move(wanted), base_of(path, place));
  settle(path);
}

Snapshot Gate::moved_version(const Path& from, Snapshot file, const Path& to) {
  const Change* lock = held_.find(from);
  if (lock == nullptr || rules_.classify(from).guard != Guard::git_lock || to != locked_file(from))
    return file;
  // The host's git does not see this lock, and may have changed a setting meanwhile.
  const std::string now = show(to, place_of(to)).snapshot(to).content;
  if (now == lock->base_text) return file;
  file.content =
      git::merge_config(now, lock->base_text, file.content, false).value_or(file.content);
  return file;
}

void Gate::observe(Observer observer) {
  observer_ = std::move(observer);
  held_.observe(observer_.around_write);
}

bool Gate::replace_on_host(const Path& path, const Snapshot& found, const Snapshot& wanted) const {
  bool done = false;
  observer_.around_write(path, {}, [&] { done = replace(path, found, wanted); });
  return done;
}

bool Gate::publish(const Path& path, const Place& place, const Snapshot& host,
                   const Snapshot& wanted) {
  if (wanted.exists() && git::is_object_name(path.filename().native()))
    history_.note_arrival(path, sys::memory_file(wanted.content).get());
  if (host.is_link()) note_leaving(path);
  if (!replace_on_host(path, host, wanted)) return false;
  if (!wanted.exists()) return true;
  if (wanted.is_file() && place.secret != Secret::none) {
    // With the sandbox's content, whatever the host may have written since.
    Snapshot made = Snapshot::glance(path);
    made.content = wanted.content;
    secrets_.note_made(path, place, made);
  }
  if (wanted.is_link() && place.unlisted) revived_.insert(path);
  survey_.examine(path, rules_.classify(path), IFTODT(wanted.mode));
  return true;
}

void Gate::note_passed(const Path& path, const Snapshot& before, const Snapshot& after,
                       std::string note) {
  const auto digest = [](const Snapshot& file) {
    return std::to_string(file.mode) + sys::sha256_hex(file.content);
  };
  // A rebase leaves most files as it found them.
  if (originals_.try_emplace(path, digest(before)).first->second == digest(after)) {
    originals_.erase(path);
    summary_.passed.erase(path);
  } else {
    summary_.passed[path] = std::move(note);
  }
}

bool Gate::pass_directory_removal(const Path& path, const Place& place, bool repository_goes) {
  repository_goes = repository_goes || (place.git_directory && !vetting_.is_projects_git(path));
  for (const Path& child : held_.in(path)) settle(child, repository_goes);
  // A policy goes only after all else.
  settle(path / config::project_file_name, false);
  if (!replace_on_host(path, Snapshot::glance(path), {})) return false;
  rules_.forget_layout(path);
  return true;
}

bool Gate::pass(Change change, const Place& place, bool repository_goes) {
  const Path path = change.path;
  std::optional<git::LockFile> lock;
  if (place.guard == Guard::git_config && !change.is_removal() && !lock.emplace(path)) return false;
  const Snapshot glance = Snapshot::glance(path);
  const Version version = show(path, place);
  const Version presented = present(path, place);
  if (version.source != Source::changed || (!is_current(change, glance) && !lock)) {
    // In conflict, unless the host has come to the same.
    return change.snapshot().reads_as(presented.snapshot(path));
  }
  Snapshot wanted = version.snapshot(path);
  if (glance.is_directory()) {
    if (!pass_directory_removal(path, place, repository_goes)) return false;
    change.base.clear();
    held_.put(change);
    return pass(std::move(change), place, repository_goes);
  }
  if (is_same(wanted, presented.snapshot(path))) return true;
  // A package's dotenv file goes with the package.
  const bool uninstalls = !wanted.exists() && place.dependency && place.secret == Secret::settings;
  if (!uninstalls && is_users_secret(path, place)) return false;

  const Snapshot host = Snapshot::of(path);
  if (host.stamp() != glance.stamp()) return false;
  if (has_patterns(place)) wanted.content = GitPatterns::strip(wanted.content);
  const bool runs = place.guard == Guard::program || place.guard == Guard::policy ||
                    (wanted.is_link() && place.guards_links());
  if (runs) vetting_.note_taken(host);
  Verdict verdict = vetting_.judge(path, place, host, wanted);
  if (runs && !verdict.passes) vetting_.note_held(path, wanted);
  verdict.passes = verdict.passes || (repository_goes && !wanted.exists());
  if (const auto writer = writers_.find(path); writer != writers_.end() && wanted.is_file()) {
    // The host's servers know the process by another number.
    const std::size_t end = std::min(wanted.content.find('\n'), wanted.content.size());
    verdict = {false, std::to_string(writer->second) + wanted.content.substr(end)};
  }
  if (!verdict.passes && !verdict.content) return false;
  Snapshot written = wanted;
  if (verdict.content) written.content = *std::move(verdict.content);
  if (!verdict.passes && host.is_file()) written.mode = host.mode;
  const bool needless =
      is_same(written, host) || (!verdict.passes && written.content.empty() && !host.exists());
  if (!needless && !publish(path, place, host, written)) return false;
  if (!needless && !verdict.note.empty() && !place.dependency)
    note_passed(path, host, written, std::move(verdict.note));
  if (!verdict.passes) put(path, std::move(wanted), base_of(path, place));
  return verdict.passes;
}

void Gate::settle(const Path& path) { settle(path, false); }

void Gate::settle(const Path& path, bool repository_goes) {
  const Change* change = held_.find(path);
  if (change == nullptr) return;
  const bool removal = change->is_removal();
  bool done = false;
  try {
    done = pass(*change, place_of(path), repository_goes);
    summary_.failures.erase(path);
  } catch (const sys::Error& error) {
    summary_.failures[path] = std::string("stays in the sandbox: ") + error.what();
  }
  if (done) {
    held_.drop(path);
    unsaved_.erase(path);
    saved_.erase(path);
    removals_.erase(path);
    if (removal) writers_.erase(path);
    return;
  }
  if (removal) removals_.insert(path);
  const bool is_news = unsaved_.contains(path) || saved_.contains(path);
  save(path);
  saved_.erase(path);
  if (is_news) observer_.on_held(path);
}

void Gate::revive_directory(const Path& path, const Place& place) {
  held_.drop(path);
  if (place.unlisted) revived_.insert(path);
}

void Gate::abandon_below(const Path& directory) {
  for (const Path& path : held_.below(directory)) {
    Change change = *held_.find(path);
    if (change.is_removal() || rules_.classify(path).dependency) {
      held_.drop(path);
    } else if (!change.is_abandoned()) {
      change.base = Change::abandoned;
      held_.put(std::move(change));
      held_.save(path);
    }
  }
}

void Gate::settle_removals() {
  // The files of a directory come before it.
  for (const Path& path : std::vector(removals_.rbegin(), removals_.rend())) {
    const Change* change = held_.find(path);
    if (change == nullptr || !change->is_removal()) removals_.erase(path);
    if (removals_.contains(path)) settle(path);
  }
}

Summary Gate::finish() {
  std::vector<Path> own;
  for (const auto& [path, change] : held_.all()) {
    if (change.run == plan_.run) own.push_back(path);
  }
  for (const Path& path : std::vector(own.rbegin(), own.rend())) {
    try {
      const Change* change = held_.find(path);
      const Place place = rules_.classify(path);
      if (is_transient(place)) {
        held_.drop(path);
      } else if (change != nullptr &&
                 (change->is_removal() || place.guard == Guard::git_config ||
                  unsaved_.contains(path) || summary_.failures.contains(path))) {
        settle(path);
      }
    } catch (const std::exception& error) {
      summary_.failures[path] = std::string("has lost the sandbox's change: ") + error.what();
      // An earlier version may have been saved, and that stays.
      std::erase(own, path);
    }
  }
  Summary summary = summary_;
  for (const Path& path : own) {
    const Change* change = held_.find(path);
    // A directory goes with its files.
    if (change == nullptr || (change->is_removal() && held_.has_any_in(path.native()))) continue;
    (rules_.classify(path).dependency ? summary.held_in_dependencies : summary.held)
        .push_back(path);
  }
  return summary;
}

}  // namespace devbox::workspace
