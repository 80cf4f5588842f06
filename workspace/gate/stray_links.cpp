#include "workspace/gate/stray_links.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "sys/digest.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

// The kinds of records. Each is a directory with a file for each path.
constexpr const char* pinned = "pinned";  ///< A link has a `..` after this name.
constexpr const char* former = "former";  ///< A sandbox has taken a link from here.
constexpr const char* absent = "absent";  ///< That link strayed. The file has the path.

bool names_dependency(const Path& path) {
  return std::ranges::any_of(
      path, [](const Path& part) { return Names::builtin().is_dependency(part.native()); });
}

}  // namespace

Path StrayLinks::record_of(const char* kind, const Path& path) const {
  return directory(plan_) / kind / sys::sha256_hex(path.native());
}

void StrayLinks::record(const char* kind, const Path& path, std::string_view content) const {
  const Path file = record_of(kind, path);
  if (sys::is_present(file)) return;
  ::mkdir(directory(plan_).c_str(), S_IRWXU);
  ::mkdir(file.parent_path().c_str(), S_IRWXU);
  write_own_file(file, content);
}

/// Where `text` leads if none of its names is a link. Nothing if one before a `..` could be.
std::optional<Path> StrayLinks::target_of(const Path& path, const Path& text,
                                          Grounds& grounds) const {
  const Path start = path.parent_path();
  Path target = text.is_absolute() ? "/" : start;
  for (const Path& part : text.relative_path()) {
    if (part.empty() || part == ".") continue;
    if (part != "..") {
      target /= part;
      continue;
    }
    // The link's own directories stay what they are, or it moves and is judged again.
    for (Path at = target; at.has_relative_path() && !sys::is_within(start, at);
         at = at.parent_path()) {
      if (std::ranges::count(grounds.pins, at) > 0) break;
      // Nothing sees a link come or go in a direct run, or among dependencies.
      if (plan_.direct || plan_.grant_of(at) == nullptr || rules_.classify(at).dependency ||
          at == path || admitted_.contains(at) || Snapshot::glance(at).is_link() ||
          sys::is_present(record_of(former, at))) {
        return std::nullopt;
      }
      grounds.pins.push_back(at);
    }
    target = target.parent_path();
  }
  return target;
}

/// Whether the link at `path` would stray once a link that a sandbox has removed is back.
bool StrayLinks::meets_absent_link(const Path& path, const Path& reached, bool ends_there) {
  if (!absent_) {
    absent_.emplace();
    for (const Path& file : sys::children_of(directory(plan_) / absent)) {
      if (Path link = read_own_file(file); link.is_absolute()) absent_->push_back(std::move(link));
    }
  }
  return std::ranges::any_of(*absent_, [&](const Path& link) {
    return !sys::is_within(path, link) &&
           (sys::is_within(reached, link) || (ends_there && sys::is_within(link, reached)));
  });
}

bool StrayLinks::strays_itself(const Path& path, std::string_view text, Grounds& grounds) {
  const Place place = rules_.classify(path);
  if (place.dependency) return false;
  const auto target = target_of(path, text, grounds);
  if (!target || sys::is_present(record_of(pinned, path))) return true;
  const auto is_unmasked = [&](const Path& reached, bool ends_there) {
    if (plan_.grant_of(reached) == nullptr) return false;
    const Place there = rules_.classify(reached);
    return there.dependency || there.refs || (there.revealed && !place.revealed) ||
           meets_absent_link(path, reached, ends_there);
  };

  const auto route = sys::ResolvedPath::of(*target);
  // Private homes lie in the one, and the other leads into any process's mounts.
  const std::array ways_in{sys::ResolvedPath::of(plan_.locations.state).end, Path("/proc")};
  if (route.has_link_in(ways_in) || sys::is_within_any(route.end, ways_in)) return true;
  if (is_unmasked(*target, true) || is_unmasked(route.end, true) ||
      std::ranges::any_of(route.links, [&](auto& link) { return is_unmasked(link.path, false); }))
    return true;
  const bool ends_within = plan_.grant_of(route.end) != nullptr;
  // It comes back by a link of the host's, and the names after that can change their meaning.
  if (plan_.grant_of(*target) == nullptr && (ends_within || route.has_link_in(plan_.roots())) &&
      names_dependency(*target))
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
    const bool is_judged = listing ? for_each_entry(listing.get(), look_at)
                                   : errno == ENOENT || errno == EPERM || errno == EACCES;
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
  return true;
}

bool StrayLinks::note_leaving(const Path& path, std::string_view text) {
  if (rules_.classify(path).dependency) return false;
  Grounds grounds;
  const bool is_stray = strays(path, text, grounds);
  record(former, path);
  if (is_stray) record(absent, path, path.native());
  if (is_stray && absent_) absent_->push_back(path);
  return is_stray;
}

}  // namespace devbox::workspace
