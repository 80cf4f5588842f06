#include "workspace/rules/names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "config/data/profiles.hpp"
#include "config/locations.hpp"
#include "sys/text.hpp"

namespace devbox::workspace {
namespace {

constexpr auto npos = std::string_view::npos;

template <typename Words>
bool is_one_of(std::string_view text, const Words& words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return sys::equals_ignoring_case(text, word); });
}

/// `name` less what an editor, a file manager or a person adds for a copy. Empty if it has nothing
/// of the kind.
std::string_view copied_name(std::string_view name) {
  if (name.size() < 2) return {};
  if (name.ends_with('~')) return name.substr(0, name.size() - (name.ends_with(".un~") ? 4 : 1));
  if (name.starts_with('#') && name.ends_with('#')) return name.substr(1, name.size() - 2);
  if (name.ends_with("___"))
    return name.find("___jb_") == npos ? "" : name.substr(0, name.find("___jb_"));
  if (const std::size_t at = name.find(".tmp", 1); at != npos && !name.ends_with(".tmpl"))
    return name.substr(0, at);
  const std::size_t dot = name.rfind('.');
  static constexpr std::array endings = {"bak", "backup", "old", "orig",     "save", "new",
                                         "swp", "swo",    "swx", "kate-swp", "temp"};
  if (dot != npos && is_one_of(name.substr(dot + 1), endings)) return name.substr(0, dot);
  const std::size_t space = name.find(' ', dot == npos ? 0 : dot);
  if (space == npos) return {};
  const std::string_view rest = name.substr(space + 1);
  const bool counts = rest.find_first_not_of("(0123456789)") == npos;
  return counts || rest.find("opy") != npos ? name.substr(0, space) : "";
}

}  // namespace

const Names& Names::builtin() {
  static const Names names;
  return names;
}

Names::Names() : lists_(config::file_names()), levels_(1) {
  for (const std::string& pattern : lists_["guarded"]) {
    Place& meaning = add(0, pattern);
    meaning.guard = Guard::program;
    meaning.programs = meaning.programs || pattern.ends_with('/');
  }
  for (const auto& [list, secret] : {std::pair{"dotenv", Secret::dotenv},
                                     {"strings", Secret::strings},
                                     {"settings", Secret::settings},
                                     {"opaque", Secret::opaque},
                                     {"agent_settings", Secret::agent_settings}}) {
    for (const std::string& pattern : lists_[list]) add(0, pattern).secret = secret;
  }
  for (const std::string& pattern : lists_["dependencies"]) add(0, pattern).dependency = true;
  for (const std::string& pattern : lists_["pid_files"]) add(0, pattern).guard = Guard::pid_file;
  add(0, config::project_file_name).guard = Guard::policy;
  add_git();
}

/// See gitrepository-layout(5).
void Names::add_git() {
  for (const auto& [pattern, guard] : {std::pair{"config", Guard::git_config},
                                       {"config.worktree", Guard::git_config},
                                       {"config.lock", Guard::git_lock},
                                       {"config.worktree.lock", Guard::git_lock},
                                       {"commondir", Guard::git_pointer},
                                       {"rebase-merge/git-rebase-todo", Guard::git_todo},
                                       {"rebase-merge/strategy", Guard::git_todo},
                                       {"rebase-apply/apply-opt", Guard::git_todo},
                                       {"sequencer/opts", Guard::git_todo},
                                       {"info/exclude", Guard::git_exclude},
                                       {"info/attributes", Guard::git_attributes}}) {
    add(0, std::string(".git/") + pattern).guard = guard;
  }
  for (const char* directory : {".git/hooks", ".git/remotes", ".git/branches"}) {
    Place& meaning = add(0, directory);
    meaning = {.guard = Guard::program, .programs = true};
  }
  for (const char* directory : {".git/refs", ".git/logs", ".git/objects"})
    add(0, directory).refs = true;
  add(0, ".git/git-crypt/keys").hidden = true;
  Place& marker = add(0, ".git");
  marker.guard = Guard::git_pointer;
  marker.git_directory = true;
  git_patterns_ = marker.patterns;
}

Place& Names::add(std::size_t level, std::string_view pattern) {
  if (pattern.ends_with('/')) pattern.remove_suffix(1);
  const std::size_t slash = pattern.find('/');
  const std::string name = sys::lowercase(pattern.substr(0, slash));
  const std::size_t star = name.find('*');
  const Step wanted{name.substr(0, star), star == npos ? "" : name.substr(star + 1), star != npos};
  const auto found = std::ranges::find_if(levels_[level], [&](const Step& step) {
    return step.start == wanted.start && step.end == wanted.end && step.has_star == wanted.has_star;
  });
  const auto at = static_cast<std::size_t>(found - levels_[level].begin());
  if (at == levels_[level].size()) levels_[level].push_back(wanted);
  if (slash == npos) return levels_[level][at].meaning;
  if (levels_[level][at].meaning.patterns == 0) {
    if (levels_.size() == 64) throw std::length_error("too many directories in the file names");
    levels_[level][at].meaning.patterns = std::uint64_t{1} << levels_.size();
    levels_.emplace_back();
  }
  return add(std::countr_zero(levels_[level][at].meaning.patterns), pattern.substr(slash + 1));
}

void Names::match(Place& place, const Level& level, std::string_view name) const {
  const char first = sys::to_lower(name.front());
  for (const auto& [start, end, has_star, meaning] : level) {
    const std::size_t fixed = start.size() + end.size();
    if ((has_star ? name.size() < fixed : name.size() != fixed) ||
        (!start.empty() && start.front() != first) ||
        !sys::equals_ignoring_case(name.substr(name.size() - end.size()), end) ||
        !sys::equals_ignoring_case(name.substr(0, start.size()), start)) {
      continue;
    }
    if (meaning.guard != Guard::none) place.guard = meaning.guard;
    if (meaning.secret != Secret::none) place.secret = meaning.secret;
    place.patterns |= meaning.patterns;
    place.git_directory |= meaning.git_directory;
    place.programs |= meaning.programs;
    place.dependency |= meaning.dependency;
    place.hidden |= meaning.hidden;
    place.refs |= meaning.refs;
  }
}

Secret Names::secret_of_copy(std::string_view name) const {
  std::string_view original = name;
  for (auto less = copied_name(name); !less.empty(); less = copied_name(less)) original = less;
  if (original.size() == name.size()) return Secret::none;
  Place place;
  match(place, levels_[0], original);
  // Editors hide their copies behind one more dot.
  if (place.secret == Secret::none && original.size() > 1 && original.starts_with('.'))
    match(place, levels_[0], original.substr(1));
  return place.secret;
}

void Names::apply(Place& place, std::uint64_t patterns, std::string_view name) const {
  match(place, levels_[0], name);
  for (; patterns != 0; patterns &= patterns - 1)
    match(place, levels_[std::countr_zero(patterns)], name);
  if (place.secret == Secret::none) place.secret = secret_of_copy(name);
  if ((place.secret == Secret::dotenv || place.secret == Secret::strings) && is_template(name))
    place.secret = Secret::none;
}

bool Names::is_listed(const std::string& list, std::string_view name) const {
  return is_one_of(name, lists_.at(list));
}

bool Names::is_template(std::string_view name) const {
  return std::ranges::any_of(sys::split(name, '.'), [&](std::string_view part) {
    return is_one_of(part, lists_.at("templates"));
  });
}

bool Names::is_public_variable(std::string_view key) const {
  return std::ranges::any_of(lists_.at("public_prefixes"),
                             [&](const std::string& prefix) { return key.starts_with(prefix); });
}

bool Names::is_plain_value(std::string_view value) const {
  return is_one_of(value, lists_.at("plain_values"));
}

bool Names::is_draft(const std::string& name) const {
  return std::ranges::any_of(lists_.at("drafts"), [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::string Names::edition() const {
  std::string text;
  for (const Level& level : levels_) {
    for (const Step& step : level) text += step.start + '*' + step.end + '/';
  }
  return text;
}

Secret secret_of_name(std::string_view name) {
  Place place;
  Names::builtin().apply(place, 0, name);
  return place.secret;
}

}  // namespace devbox::workspace
