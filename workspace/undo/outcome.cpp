#include "workspace/undo/outcome.hpp"

#include <deque>

namespace devbox::workspace::undo {

using sys::Path;

Outcome::Outcome(const RunRecord& record, const std::vector<Step>& steps) : record_(record) {
  for (const Step& step : steps) {
    if (step.obstacle != Obstacle::none || !step.change->subject.empty()) continue;
    steps_[step.change->path] = &step;
    Path at = step.change->path;
    while (at.has_relative_path() && names_[at.parent_path()].insert(at.filename()).second)
      at = at.parent_path();
  }
}

mode_t Outcome::mode(const Path& path) const {
  if (const auto step = steps_.find(path.native()); step != steps_.end())
    return step->second->change->before.mode;
  const mode_t present = Disk::mode(path);
  // Undo makes the directories that it lacks.
  return present == 0 && names_.contains(path) ? S_IFDIR : present;
}

Snapshot Outcome::file(const Path& path) const {
  const auto found = steps_.find(path.native());
  if (found == steps_.end()) return Disk::file(path);
  const Step& step = *found->second;
  const Stamp& before = step.change->before;
  if (before.size == 0) return {.mode = before.mode, .content = before.text};
  Snapshot old = Disk::file(step.source != nullptr ? Path(step.source->path)
                                                   : record_.kept(step.change->old_file));
  return {.mode = before.mode,
          .content = old.content.substr(0, before.size),
          .whole = old.is_file() && old.whole};
}

std::optional<std::string> Outcome::text(const Path& path) const {
  if (!changes(path)) return Disk::text(path);
  Snapshot old = file(path);
  return old.is_file() && old.whole ? std::optional(std::move(old.content)) : std::nullopt;
}

sys::ResolvedPath Outcome::resolve(const Path& path) const {
  // The kernel's own bound (path_resolution(7)).
  constexpr std::size_t most_links = 40;
  sys::ResolvedPath route;
  for (std::deque<Path> parts(path.begin(), path.end()); !parts.empty(); parts.pop_front()) {
    const Path part = parts.front();
    if (part.empty() || part == ".") continue;
    route.end = part == ".." ? route.end.parent_path() : route.end / part;
    if (!S_ISLNK(mode(route.end)) || route.links.size() == most_links) continue;
    const Path text = file(route.end).content;
    route.links.push_back({route.end, text});
    route.end = route.end.parent_path();
    parts.insert(parts.begin() + 1, text.begin(), text.end());
  }
  route.mode = mode(route.end);
  return route;
}

void Outcome::list(const Path& directory,
                   const std::function<void(const DirectoryEntry&)>& visit) const {
  const auto changed = names_.find(directory);
  if (changed == names_.end()) return Disk::list(directory, visit);
  Disk::list(directory, [&](const DirectoryEntry& entry) {
    if (!changed->second.contains(std::string(entry.name))) visit(entry);
  });
  for (const std::string& name : changed->second) {
    if (const mode_t found = mode(directory / name))
      visit({name, static_cast<unsigned char>(IFTODT(found)), 0});
  }
}

}  // namespace devbox::workspace::undo
