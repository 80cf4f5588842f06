#include "config/trust/work_trees.hpp"

#include <algorithm>
#include <climits>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using sys::Path;

/// Where a file that holds a path leads (gitrepository-layout(5)). Empty if it is no such file.
Path target_of(const Path& file) try {
  const auto content = sys::read_file(file, PATH_MAX, sys::Links::refuse);
  if (!content) return {};
  std::string_view text = sys::trim(*content);
  if (text.starts_with("gitdir: ")) text.remove_prefix(8);
  return sys::ResolvedPath::of(file.parent_path() / text).end;
} catch (const sys::Shortage&) {
  throw;
} catch (const sys::Error&) {
  return {};
}

}  // namespace

std::vector<Path> other_work_trees(const Path& work_tree) {
  const Path own = target_of(work_tree / ".git");
  const Path common = own.empty() ? work_tree / ".git" : own.parent_path().parent_path();
  if (sys::ResolvedPath::of(common).end != common) return {};
  std::vector<Path> trees;
  if (common.filename() == ".git") trees.push_back(common.parent_path());
  for (const Path& entry : sys::children_of(common / "worktrees")) {
    const Path marker = target_of(entry / "gitdir");
    if (marker.filename() == ".git" && target_of(marker) == entry)
      trees.push_back(marker.parent_path());
  }
  return std::erase(trees, work_tree) > 0 ? trees : std::vector<Path>();
}

}  // namespace devbox::config
