#include "workspace/rules/rules.hpp"

#include <algorithm>
#include <array>

#include "sys/resolved_path.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

/// git runs no file that ends so.
bool is_sample(std::string_view name) { return name.ends_with(".sample"); }

/// As `.env.js` is.
bool is_source(std::string_view name) {
  return std::ranges::any_of(std::array{"js", "ts", ".json", ".map", ".py", ".rb", ".php"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

void add(Place& place, const Place& meaning) {
  if (place.guard == Guard::none) place.guard = meaning.guard;
  if (place.secret == Secret::none) place.secret = meaning.secret;
  place.patterns |= meaning.patterns;
  place.writable = place.writable && meaning.writable;
  for (const auto flag :
       {&Place::on_way, &Place::git_directory, &Place::programs, &Place::hidden, &Place::store}) {
    place.*flag = place.*flag || meaning.*flag;
  }
}

}  // namespace

Rules::Rules(const Plan& plan)
    : plan_(plan),
      hide_(plan.hide, plan.locations.project),
      reveal_(plan.reveal, plan.locations.project),
      roots_(plan.roots()) {
  for (const Grant& grant : plan.grants) mark_at(grant.path).grant = &grant;
  for (const Path& store : plan.stores) mark(store, {.writable = true, .store = true});
}

Place Rules::step(const Place& parent, std::string_view directory, std::string_view name) const {
  Place place = parent;
  place.guard = Guard::none;
  place.secret = Secret::none;
  place.on_way = place.git_directory = false;
  place.patterns = 0;
  place.unlisted = parent.hidden;
  place.in_git = parent.in_git || parent.git_directory;

  const Mark* mark = find_mark(directory, name);
  if (mark != nullptr && mark->grant != nullptr) {
    // What lies above the project, or outside all grants, says nothing of the files in them.
    if (mark->grant->path == plan_.locations.project) place = {.hidden = place.hidden};
    if (std::ranges::count(roots_, mark->grant->path) > 0)
      place.hidden = place.unlisted = place.revealed = place.dependency = place.store = false;
    place.writable = mark->grant->writable;
    place.records = mark->grant->records;
  }

  if (place.refs) {
    place.secret = secret_of_name(name);
  } else {
    names_.apply(place, parent.patterns, name);
  }
  const bool dotenv = place.secret == Secret::dotenv;
  if (place.dependency) place.secret = Secret::none;
  if (mark != nullptr) add(place, mark->meaning);
  // A sandbox can move the user's own directory there.
  if (dotenv && place.secret == Secret::none && !is_source(name)) place.secret = Secret::settings;
  if (place.git_directory) {
    place.patterns |= names_.git_patterns();
    place.refs = false;
  }
  if (place.programs && place.guard == Guard::none && !is_sample(name))
    place.guard = Guard::program;

  place.revealed = !place.store && (place.revealed || reveal_.matches(directory, name));
  place.hidden = !place.revealed && (place.hidden || place.store || hide_.matches(directory, name));
  place.unlisted = place.unlisted && place.hidden;
  if (place.revealed) place.secret = Secret::none;
  if (place.hidden) place.secret = Secret::opaque;
  return place;
}

Place Rules::classify(const Path& path) const {
  const std::string_view text = path.native();
  Place place;
  for (std::size_t slash = 0; slash + 1 < text.size();) {
    const std::size_t end = std::min(text.find('/', slash + 1), text.size());
    place = step(place, text.substr(0, slash), text.substr(slash + 1, end - slash - 1));
    slash = end;
  }
  return place;
}

Rules::Mark& Rules::mark_at(const Path& path) {
  const std::string& text = path.native();
  const std::size_t slash = text.rfind('/');
  return marks_[text.substr(0, slash)][text.substr(slash + 1)];
}

const Rules::Mark* Rules::find_mark(std::string_view directory, std::string_view name) const {
  const auto names = marks_.find(directory);
  if (names == marks_.end()) return nullptr;
  const auto found = names->second.find(name);
  return found == names->second.end() ? nullptr : &found->second;
}

void Rules::mark(const Path& path, const Place& meaning) {
  Place& present = mark_at(path).meaning;
  const Place before = present;
  add(present, meaning);
  if (present != before) ++version_;
}

void Rules::mark_way_to(const Path& path) {
  for (Path at = path.parent_path(); at.has_relative_path() && sys::is_within_any(at, roots_);
       at = at.parent_path()) {
    mark(at, {.on_way = true, .writable = true});
  }
}

std::map<Path, Place> Rules::marks_within(const Path& directory) const {
  std::map<Path, Place> found;
  const std::string& text = directory.native();
  if (const Mark* own = find_mark(directory.parent_path().native(), directory.filename().native()))
    found[directory] = own->meaning;
  for (auto at = marks_.lower_bound(text); at != marks_.end() && at->first.starts_with(text);
       ++at) {
    if (!sys::is_within(at->first, directory)) continue;
    for (const auto& [name, mark] : at->second) found[Path(at->first) / name] = mark.meaning;
  }
  return found;
}

void Rules::forget_layout(const Path& directory) {
  for (const auto& [path, meaning] : marks_within(directory)) {
    if (!meaning.git_directory && meaning.writable) continue;
    Place& present = mark_at(path).meaning;
    present.git_directory = false;
    present.writable = true;
    ++version_;
  }
}

bool Rules::reveals(const Path& path, std::string_view key) const {
  const std::string ending = ':' + std::string(key);
  return std::ranges::any_of(plan_.reveal, [&](const std::string& entry) {
    return entry.ends_with(ending) &&
           PathGlobs({entry.substr(0, entry.size() - ending.size())}, plan_.locations.project)
               .matches(path.parent_path().native(), path.filename().native());
  });
}

}  // namespace devbox::workspace
