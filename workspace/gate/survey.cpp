#include "workspace/gate/survey.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/stray_links.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

constexpr Place program{.guard = Guard::program, .writable = true};
constexpr Place programs{.guard = Guard::program, .writable = true, .programs = true};
constexpr Place on_way{.on_way = true, .writable = true};
/// git's own bound.
constexpr int most_include_levels = 10;

bool is_git_internal(std::string_view directory, std::string_view name) {
  return (name == "objects" || name == "refs" || name == "logs" || name == "lfs") &&
         (directory.ends_with("/.git") || directory.find("/.git/modules/") != directory.npos);
}

/// The view tells any private key by its content when it is opened. These it finds beforehand.
bool suggests_key(std::string_view directory, std::string_view name) {
  return directory.ends_with("/.ssh") || name.starts_with("id_") ||
         std::ranges::any_of(std::array{"key", "rsa", "dsa", "ed25519", "_sk", ".pub"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

/// A value that may be missing starts with ":(optional)" (git-config(1)).
std::string_view path_in(std::string_view value) {
  constexpr std::string_view optional = ":(optional)";
  return value.starts_with(optional) ? value.substr(optional.size()) : value;
}

}  // namespace

Survey::Survey(const Plan& plan, Rules& rules, Secrets* secrets, const Disk& disk)
    : plan_(plan), rules_(rules), secrets_(secrets), disk_(disk) {
  for (const Path& file : plan.user_git_files) reach({}, "/", file.native(), program);
  const Path settings = plan.locations.user_config.parent_path().parent_path();
  for (const std::string_view name : Names::builtin().user_settings()) {
    constexpr std::string_view moved = ".config/";
    const Path path = name.starts_with(moved) ? settings / name.substr(moved.size())
                                              : plan.locations.real_home / name;
    reach({}, "/", path.native(), programs);
  }
  for (const std::string& hooks : plan.user_hook_paths) {
    if (path_in(hooks).find_first_of("/~") == 0) add_hooks({}, "/", hooks);
  }
}

Path Survey::index_directory(const Plan& plan) { return plan.state / "index"; }

Tree::Findings Survey::walk(const Plan& plan, bool with_dependencies) {
  const Names& names = Names::builtin();
  const PathGlobs hide(plan.hide, plan.locations.project);
  Tree tree(
      [&](const Tree::Entry& entry) {
        Place place;
        names.apply(place, 0, entry.name);
        return !place.is_ordinary() || place.patterns != 0 || entry.type == DT_LNK ||
               shapes_directory(entry.name) || entry.directory.ends_with("/.git") ||
               suggests_key(entry.directory, entry.name) ||
               hide.matches(entry.directory, entry.name);
      },
      [&](const Tree::Entry& entry) {
        return !with_dependencies &&
               (names.is_dependency(entry.name) || is_git_internal(entry.directory, entry.name));
      });
  std::string edition = "devbox tree 4 " + names.edition();
  for (const std::string& glob : plan.hide) edition += glob + '\0';
  const Path cache = index_directory(plan) / (with_dependencies ? "all" : "own");
  tree.load(cache, edition);
  Tree::Findings findings = tree.scan(plan.roots());
  try {
    sys::make_private_directories(cache.parent_path());
    tree.save(cache, edition);
  } catch (const sys::Shortage&) {  // NOLINT(bugprone-empty-catch): the next walk takes longer.
  }
  return findings;
}

std::vector<Path> Survey::absorb(const Tree::Findings& findings) {
  std::vector<Path> found;
  for (const std::string& directory : findings.notable) {
    if (visit_deeply(directory)) found.emplace_back(directory);
  }
  return found;
}

bool Survey::shapes_directory(std::string_view name) {
  return std::ranges::any_of(
      std::array{"HEAD", "commondir", "objects", "refs", "gitdir"},
      [&](std::string_view known) { return sys::equals_ignoring_case(name, known); });
}

bool Survey::is_git_directory(int directory, std::string_view added) {
  return has_git_layout([&](const char* name) {
    struct stat status{};
    return sys::equals_ignoring_case(name, added) ||
           ::fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
  });
}

void Survey::mark_layout(const Path& directory, const Place& place,
                         const std::set<std::string, std::less<>>& names) {
  const Path parent = directory.parent_path();
  if (!place.git_directory &&
      !has_git_layout([&](const char* name) { return names.contains(sys::lowercase(name)); })) {
    return;
  }
  const bool in_work_tree = directory.filename() == ".git";
  if (!in_work_tree) rules_.mark(directory, {.git_directory = true, .writable = true});
  add_checkout({directory, in_work_tree ? parent : directory});
  // git would take a work tree that is out of sight for deleted, and prune it.
  const auto marker =
      parent.filename() == "worktrees" ? disk_.text(directory / "gitdir") : std::nullopt;
  if (!marker) return;
  const Path work_tree = pointer_target(*marker, directory).parent_path();
  if (plan_.grant_of(work_tree) == nullptr && disk_.mode(work_tree / ".git") != 0)
    rules_.mark(directory, {});
}

bool Survey::visit(const Path& directory) { return visit(directory, false); }

bool Survey::visit_deeply(const Path& directory) { return visit(directory, true); }

Path Survey::pointer_target(std::string_view content, const Path& base) const {
  return disk_.resolve(base / git::pointer_text(content)).end;
}

void Survey::look_for_key(const Path& path) {
  const Snapshot file = Snapshot::of(path, Secrets::key_bytes);
  if (!file.is_file() || !is_private_key(file.content)) return;
  secrets_->adopt(file.identity, Secret::opaque);
  Place place = rules_.classify(path);
  secrets_->refine(place, file.identity);
  if (place.secret != Secret::none) secrets_->discover(path, place);
}

bool Survey::visit(const Path& directory, bool deeply) try {
  Place place = rules_.classify(directory);
  if (place.hidden) return false;
  std::vector<std::pair<std::string, unsigned char>> entries;
  std::set<std::string, std::less<>> shaping;
  disk_.list(directory, [&](const DirectoryEntry& entry) {
    if (shapes_directory(entry.name)) shaping.insert(sys::lowercase(entry.name));
    if (entry.type != DT_DIR || deeply) entries.emplace_back(entry.name, entry.type);
  });
  const std::uint32_t before = rules_.version();
  if (!shaping.empty() || place.git_directory) mark_layout(directory, place, shaping);
  if (rules_.version() != before) place = rules_.classify(directory);
  bool found = false;
  for (const auto& [name, type] : entries) {
    const Place own = rules_.step(place, directory.native(), name);
    if (type == DT_DIR) {
      if ((own.programs || (own.patterns != 0 && !own.git_directory)) && !own.dependency)
        visit(directory / name, true);
      continue;
    }
    if (secrets_ != nullptr && type == DT_REG && own.is_ordinary() && !own.dependency &&
        !own.refs && suggests_key(directory.native(), name))
      look_for_key(name.ends_with(".pub") ? (directory / name).replace_extension()
                                          : directory / name);
    if (!own.is_ordinary() || type == DT_LNK) found = examine(directory / name, own, type) || found;
  }
  return found;
} catch (const sys::Shortage&) {
  note_failure();
  throw;
}

bool Survey::examine(const Path& path, const Place& place, unsigned char type) try {
  if (type == DT_LNK) {
    const bool leads_on = !place.is_ordinary() || place.patterns != 0;
    if (place.dependency && !leads_on) return false;
    const std::string text = disk_.file(path).content;
    if (!place.dependency) {
      for (Path& name : StrayLinks::pins_of(path, text)) pins_.insert(std::move(name));
    }
    if (!leads_on) return false;
    Place meaning = place;
    meaning.writable = true;
    meaning.store = meaning.on_way = false;
    if (place.git_directory) meaning.guard = Guard::none;
    const Path end = reach(path, path.parent_path(), text, meaning);
    if (place.git_directory && !end.empty()) add_checkout({end, path.parent_path()});
    return !place.is_ordinary();
  }
  if (type != DT_REG || place.is_ordinary()) return false;
  if (secrets_ != nullptr && (place.secret != Secret::none || place.guard == Guard::git_config))
    secrets_->discover(path, place);
  if (place.guard == Guard::none) return true;
  if (const Snapshot file = Snapshot::glance(path);
      secrets_ != nullptr && file.has_other_names && !place.dependency)
    secrets_->share_class(file, path);
  if (place.guard == Guard::git_pointer) {
    const std::string content = disk_.text(path).value_or("");
    const Path end = reach(path, path.parent_path(), git::pointer_text(content), on_way);
    if (place.git_directory && !end.empty()) add_checkout({end, path.parent_path()});
  }
  if (const auto found = readers_.find(path); found != readers_.end()) {
    for (const Checkout& checkout : std::set(found->second)) read_config(path, checkout, 0);
  }
  return true;
} catch (const sys::Shortage&) {
  note_failure();
  throw;
}

void Survey::throw_if_failed() const {
  if (failure_) std::rethrow_exception(failure_);
}

Path Survey::reach(const Path& source, const Path& base, std::string_view named,
                   const Place& meaning) {
  if (named.empty() || (follows_ && !source.empty() && !follows_(source))) return {};
  const auto route = disk_.resolve(base / named);
  const auto mark = [&](const Path& path, const Place& what) {
    if (plan_.grant_of(path) == nullptr) return;
    rules_.mark(path, what);
    rules_.mark_way_to(path);
    if (!source.empty() && what != on_way) leads_[source].emplace(path, !named.starts_with('/'));
  };
  for (const sys::ResolvedPath::Link& link : route.links) mark(link.path, program);
  const std::uint32_t before = rules_.version();
  mark(route.end, meaning);
  if (plan_.grant_of(route.end) == nullptr) return {};
  if (rules_.version() != before && S_ISDIR(route.mode)) visit_deeply(route.end);
  if (rules_.version() != before && S_ISREG(route.mode))
    examine(route.end, rules_.classify(route.end), DT_REG);
  return route.end;
}

void Survey::add_checkout(const Checkout& checkout) {
  const auto& [directory, work_tree] = checkout;
  const auto pointer = disk_.text(directory / "commondir");
  const Path common = pointer ? pointer_target(*pointer, directory) : directory;
  if (plan_.grant_of(common) == nullptr) return;
  for (const Path& file : {common / "config", directory / "config.worktree"}) {
    if (readers_[file].insert(checkout).second) read_config(file, checkout, 0);
  }
  for (const std::string& hooks : plan_.user_hook_paths) add_hooks({}, work_tree, hooks);
}

void Survey::read_config(const Path& file, const Checkout& checkout, int depth) {
  const Path real = disk_.resolve(file).end;
  if (depth > most_include_levels || plan_.grant_of(real) == nullptr) return;
  const auto config = git::parse_config(disk_.text(real).value_or(""));
  for (const git::Entry& entry : config.value_or(git::Config())) {
    if (!entry.value || entry.value->empty()) continue;
    if (entry.is_one_of("core.hookspath")) add_hooks(file, checkout.second, *entry.value);
    if (entry.is_one_of("core.worktree")) {
      reach(file, checkout.first, *entry.value, on_way);
      // At another depth the same ".." would climb further, perhaps out of the project.
      Path top = checkout.first;
      for (const Path& part : Path(*entry.value)) {
        if (part == "..") top = top.parent_path();
      }
      if (plan_.grant_of(top) != nullptr) rules_.mark(top, on_way);
      leads_[file].emplace(top, !entry.value->starts_with('/'));
    }
    if (!entry.is_one_of("include.path includeif.*.path")) continue;
    const std::string_view named = path_in(*entry.value);
    const Path home = plan_.locations.home;
    const Path included = named.starts_with("~/") ? reach({}, home, named.substr(2), program)
                                                  : reach(file, file.parent_path(), named, program);
    if (!included.empty() && readers_[included].insert(checkout).second)
      read_config(included, checkout, depth + 1);
  }
}

void Survey::add_hooks(const Path& source, const Path& work_tree, std::string_view named) {
  named = path_in(named);
  while (named.size() > 1 && named.ends_with('/')) named.remove_suffix(1);
  // husky's hooks in "_" run the scripts of the same names beside it.
  if (named.ends_with("/_")) named.remove_suffix(2);
  if (named.starts_with("~/")) {
    reach({}, plan_.locations.home, named.substr(2), programs);
  } else {
    reach(source, work_tree, named, programs);
  }
}

std::vector<std::pair<Path, bool>> Survey::leads_from(const Path& directory) const {
  std::vector<std::pair<Path, bool>> found;
  for (auto at = leads_.lower_bound(directory);
       at != leads_.end() && sys::is_within(at->first, directory); ++at) {
    found.insert(found.end(), at->second.begin(), at->second.end());
  }
  return found;
}

}  // namespace devbox::workspace
