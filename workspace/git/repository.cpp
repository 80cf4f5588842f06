#include "workspace/git/repository.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "workspace/git/config.hpp"

namespace devbox::workspace::git {

using sys::Path;

std::optional<std::string> read_plain(const Path& path) {
  constexpr std::size_t limit = 16 << 20;
  try {
    return sys::read_file(path, limit, sys::Links::refuse);
  } catch (const sys::Shortage&) {
    throw;
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

std::string_view pointer_text(std::string_view content) {
  if (content.starts_with("gitdir: ")) content.remove_prefix(8);
  while (content.ends_with('\n') || content.ends_with('\r')) content.remove_suffix(1);
  return content.substr(0, content.find('\0'));
}

Path pointer_target(std::string_view content, const Path& base) {
  return sys::ResolvedPath::of(base / pointer_text(content)).end;
}

std::optional<Repository> find_repository(const Path& work_tree) {
  const Path marker = work_tree / ".git";
  const sys::ResolvedPath route = sys::ResolvedPath::of(marker);
  if (S_ISDIR(route.mode)) return Repository{work_tree, route.end, route.end, route.links.empty()};
  const auto pointer = read_plain(marker);
  if (!pointer || !pointer->starts_with("gitdir: ")) return std::nullopt;

  const Path directory = pointer_target(*pointer, work_tree);
  Repository repository{work_tree, directory, directory};
  if (const auto common = read_plain(directory / "commondir")) {
    repository.common = pointer_target(*common, directory);
    repository.owns_work_tree =
        directory.parent_path() == repository.common / "worktrees" &&
        !sys::is_within(directory, work_tree) &&
        pointer_target(read_plain(directory / "gitdir").value_or(""), directory) == marker;
  } else if (const auto config = parse_config(read_plain(directory / "config").value_or(""))) {
    const auto named = last_value(*config, "core.worktree");
    repository.owns_work_tree = named && pointer_target(*named, directory) == work_tree;
  }
  return repository;
}

}  // namespace devbox::workspace::git
