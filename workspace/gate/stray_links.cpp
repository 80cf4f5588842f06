#include "workspace/gate/stray_links.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "sys/digest.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/rules/glob_reach.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

// The kinds of records. Each is a directory with a file for each path, or path and text.
constexpr const char* pinned = "pinned";  ///< A link has a `..` after this name.
constexpr const char* former = "former";  ///< A sandbox has taken a link from here.
constexpr const char* absent = "absent";  ///< That link strayed. The file has the path.

bool names_dependency(const Path& path) {
  return std::ranges::any_of(
      path, [](const Path& part) { return Names::builtin().is_dependency(part.native()); });
}

/// Where `text` leads if none of its names is a link. `pins` gains those that come before a `..`.
Path target_of(const Path& path, const Path& text, std::vector<Path>& pins) {
  const Path start = path.parent_path();
  Path target = text.is_absolute() ? "/" : start;
  for (const Path& part : text.relative_path()) {
    if (part.empty() || part == ".") continue;
    if (part != "..") {
      target /= part;
      continue;
    }
    // The link's own directories stay what they are, or it moves and is judged again.
    for (Path at = target;
         at.has_relative_path() && !sys::is_within(start, at) && std::ranges::count(pins, at) == 0;
         at = at.parent_path())
      pins.push_back(at);
    target = target.parent_path();
  }
  return target;
}

/// Why `path` cannot be looked at, or zero.
int error_at(const Path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) < 0 ? errno : 0;
}

std::string absent_key(const Path& path, std::string_view text) {
  return path.native() + '\0' + std::string(text);
}

/// Adds the links of those records in `directory` that `links` lacks.
void read_absent(const Path& directory, std::map<Path, Path>& links) {
  for (const Path& file : sys::children_of(directory / absent)) {
    if (links.contains(file)) continue;
    if (Path link = read_own_file(file); link.is_absolute()) links.emplace(file, std::move(link));
  }
}

}  // namespace

std::vector<Path> StrayLinks::absent_links(const Path& state) {
  std::map<Path, Path> records;
  read_absent(directory(state), records);
  std::set<Path> links;
  for (const auto& [file, link] : records) links.insert(link);
  return {links.begin(), links.end()};
}

std::vector<Path> StrayLinks::pins_of(const Path& path, const Path& text) {
  std::vector<Path> pins;
  target_of(path, text, pins);
  return pins;
}

Path StrayLinks::record_of(const char* kind, const std::string& key) const {
  return directory(plan_) / kind / sys::sha256_hex(key);
}

bool StrayLinks::has_record(const char* kind, const std::string& key) const {
  const Path file = record_of(kind, key);
  return memory_.unsaved.contains(file) || sys::is_present(file);
}

void StrayLinks::record(const char* kind, const std::string& key, std::string_view content) {
  if (has_record(kind, key)) return;
  const Path file = record_of(kind, key);
  if (memory_.previews) {
    memory_.unsaved.insert(file);
    return;
  }
  for (const Path& above : {directory(plan_).parent_path(), directory(plan_), file.parent_path()})
    ::mkdir(above.c_str(), S_IRWXU);
  write_own_file(file, content);
}

/// Whether `path` leads into a directory of a grant that cannot be searched. That can hide a link,
/// and a sandbox can open it again.
bool StrayLinks::is_closed(const Path& path) const {
  if (error_at(path) != EACCES) return false;
  Path at = path.parent_path();
  while (at.has_relative_path() && error_at(at) == EACCES) at = at.parent_path();
  return plan_.grant_of(sys::ResolvedPath::of(at).end) != nullptr;
}

/// Whether `name` is no link, and none can come there unseen, once a link is at `path`.
bool StrayLinks::can_pin(const Path& path, const Path& name) const {
  // Nothing sees a link come or go in a direct run, or among dependencies.
  return !plan_.direct && plan_.grant_of(name) != nullptr && !rules_.classify(name).dependency &&
         name != path && !admitted_.contains(name) && !Snapshot::glance(name).is_link() &&
         !is_closed(name) && !has_record(former, name);
}

/// Whether the link at `path` would stray once a link that a sandbox has removed is back.
bool StrayLinks::meets_absent_link(const Path& path, const Path& reached, bool ends_there) {
  // Another run may have added to them.
  if (!std::exchange(has_read_absent_, true)) read_absent(directory(plan_), memory_.absent);
  return std::ranges::any_of(memory_.absent, [&](const auto& known) {
    const Path& link = known.second;
    return !sys::is_within(path, link) &&
           (sys::is_within(reached, link) || (ends_there && sys::is_within(link, reached)));
  });
}

bool StrayLinks::strays_itself(const Path& path, std::string_view text, Grounds& grounds) {
  const Place place = rules_.classify(path);
  if (place.dependency) return false;
  // No link has an empty text, so this one could not be read.
  if (text.empty() || memory_.pins.contains(path) || has_record(pinned, path)) return true;
  const Path target = target_of(path, text, grounds.pins);
  if (!std::ranges::all_of(grounds.pins, [&](const Path& name) { return can_pin(path, name); }))
    return true;
  const Path& project = plan_.locations.project;
  const auto masks_less_below = [&](const Path& end, const Place& there) {
    return !place.revealed &&
           (matches_more_below(plan_.reveal, project, end, path) ||
            (!there.hidden && matches_more_below(plan_.hide, project, path, end)));
  };
  const auto is_unmasked = [&](const Path& reached, bool ends_there) {
    if (plan_.grant_of(reached) == nullptr) return false;
    const Place there = rules_.classify(reached);
    return there.dependency || there.refs || (there.revealed && !place.revealed) ||
           (ends_there && masks_less_below(reached, there)) ||
           meets_absent_link(path, reached, ends_there);
  };

  const auto route = sys::ResolvedPath::of(target);
  if (is_closed(target) || std::ranges::any_of(route.links, [&](auto& link) {
        return is_closed(link.path.parent_path() / link.text);
      }))
    return true;
  // Private homes lie in the one, and the other leads into any process's mounts.
  const std::array ways_in{sys::ResolvedPath::of(plan_.locations.state).end, Path("/proc")};
  if (route.has_link_in(ways_in) || sys::is_within_any(route.end, ways_in)) return true;
  if (is_unmasked(target, true) || is_unmasked(route.end, true) ||
      std::ranges::any_of(route.links, [&](auto& link) { return is_unmasked(link.path, false); }))
    return true;
  const bool ends_within = plan_.grant_of(route.end) != nullptr;
  // It comes back by a link of the host's, and the names after that can change their meaning.
  if (plan_.grant_of(target) == nullptr && (ends_within || route.has_link_in(plan_.roots())) &&
      names_dependency(target))
    return true;
  if (ends_within && S_ISDIR(route.mode)) grounds.directory = route.end;
  if (ends_within) return false;
  // A virtual environment links to its interpreter, which only the sandbox may have.
  if (route.mode == 0) return sys::is_present(route.end.parent_path());
  return S_ISDIR(route.mode) || place.secret != Secret::none;
}

/// Looks below `top`, and below the directories that its links lead to.
bool StrayLinks::has_stray_link(const Path& top) {
  std::set<Path> seen{top};
  for (std::vector<Path> waiting{top}; !waiting.empty();) {
    const Path directory = std::move(waiting.back());
    waiting.pop_back();
    if (unclean_.contains(directory)) return true;
    if (clean_.contains(directory)) continue;
    bool found = false;
    const sys::Descriptor listing = force_listing(directory);
    const auto look_at = [&](const DirectoryEntry& entry) {
      if (found || (entry.type != DT_DIR && entry.type != DT_LNK)) return;
      const Path path = directory / entry.name;
      Grounds grounds;
      if (entry.type == DT_LNK) {
        found = strays_itself(path, Snapshot::of(path).content, grounds);
      } else if (entry.name != ".git" && !Names::builtin().is_dependency(entry.name)) {
        grounds.directory = path;
      }
      if (!grounds.directory.empty() && seen.insert(grounds.directory).second)
        waiting.push_back(std::move(grounds.directory));
    };
    // The user can save nothing in another user's closed directory.
    const bool is_judged =
        listing ? for_each_entry(listing.get(), look_at) : errno == ENOENT || errno == EPERM;
    if (found || !is_judged) {
      unclean_.insert(top);
      return true;
    }
  }
  if (clean_.size() > config::limits::remembered_files) clean_.clear();
  clean_.merge(seen);
  return false;
}

bool StrayLinks::strays(const Path& path, std::string_view text, Grounds& grounds) {
  return strays_itself(path, text, grounds) ||
         (!grounds.directory.empty() && has_stray_link(grounds.directory));
}

bool StrayLinks::admits(const Path& path, std::string_view text) {
  Grounds grounds;
  if (strays(path, text, grounds)) return false;
  for (const Path& name : grounds.pins) record(pinned, name);
  admitted_.insert(path);
  if (memory_.placed.size() > config::limits::remembered_files) memory_.placed.clear();
  if (error_at(path) == ENOENT) memory_.placed[path] = text;
  return true;
}

void StrayLinks::note_leaving(const Path& path, std::string_view text) {
  if (rules_.classify(path).dependency) return;
  Grounds grounds;
  const bool is_stray = strays(path, text, grounds);
  const auto placed = memory_.placed.find(path);
  // Only a sandbox would bring back its own, and that is judged like any new link.
  if (!is_stray && placed != memory_.placed.end() && placed->second == text) return;
  record(former, path);
  if (!is_stray) return;
  const std::string key = absent_key(path, text);
  record(absent, key, path.native());
  memory_.absent.emplace(record_of(absent, key), path);
}

bool StrayLinks::is_absent(const Path& path, std::string_view text) const {
  return has_record(absent, absent_key(path, text));
}

}  // namespace devbox::workspace
