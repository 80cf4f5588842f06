#include "workspace/undo/scope.hpp"

#include "workspace/gate/snapshot.hpp"
#include "workspace/git/ignored.hpp"
#include "workspace/rules/names.hpp"
#include "workspace/undo/paths.hpp"

namespace devbox::workspace::undo {
namespace {

constexpr std::size_t most_remembered = 10'000;

/// A program or a script can have a name like that of SQLite's file.
bool is_shared_memory(std::string_view path) {
  constexpr std::string_view ending = "-shm";
  if (!path.ends_with(ending)) return path.ends_with("/lock.mdb") || path.ends_with(".mdb-lock");
  path.remove_suffix(ending.size());
  return sys::Path(path).has_extension() || Snapshot::glance(path).is_file();
}

}  // namespace

bool Scope::is_made_by_tools(std::string_view directory) {
  const std::string_view name = directory.substr(directory.rfind('/') + 1);
  const Names& names = Names::builtin();
  const bool is_certain = names.is_dependency(name) || names.is_listed("caches", name);
  if (!is_certain && !names.is_listed("builds", name)) return false;
  const sys::Path path = directory;
  if (rules_.classify(path).in_git) return false;
  if (const auto known = untracked_.find(path); known != untracked_.end()) return known->second;
  if (untracked_.size() == most_remembered) return is_certain;
  // People also keep sources and fixtures under these names, committed or not yet.
  if (is_certain) return untracked_[path] = !history_.tracks_below(path);
  const auto repository = history_.repository_of(path);
  return untracked_[path] = repository && git::ignores_directory(*repository, path) &&
                            history_.tracks_none_below(path);
}

Scope::Known Scope::of_directory(std::string_view directory) {
  if (directory.empty()) return {};
  if (const auto known = directories_.find(directory); known != directories_.end())
    return known->second;
  Known known;
  const auto grant =
      std::ranges::find(plan_.grants, directory,
                        [](const Grant& each) -> std::string_view { return each.path.native(); });
  if (grant != plan_.grants.end()) {
    known.ignored = grant->records;
  } else {
    known = of_directory(parent_of(directory));
    if (known.length == 0 && !known.ignored && is_made_by_tools(directory) &&
        plan_.grant_of(directory) != nullptr)
      known.length = directory.size();
  }
  if (directories_.size() == most_remembered) directories_.clear();
  directories_.emplace(directory, known);
  return known;
}

Scope::Answer Scope::of(std::string_view path, bool is_directory) {
  const Known known = of_directory(is_directory ? path : parent_of(path));
  return {path.substr(0, known.length), known.ignored || (!is_directory && is_shared_memory(path))};
}

}  // namespace devbox::workspace::undo
