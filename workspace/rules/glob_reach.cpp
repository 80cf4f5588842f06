#include "workspace/rules/glob_reach.hpp"

#include <algorithm>

#include "workspace/rules/path_globs.hpp"

namespace devbox::workspace {
namespace {

/// The starts of `glob` that a directory can match with the rest still to come below it.
std::vector<std::string_view> starts_of(std::string_view glob) {
  std::vector<std::string_view> starts;
  for (std::size_t size = 1; size < glob.size(); ++size) {
    const std::string_view start = glob.substr(0, size);
    const std::string_view rest = glob.substr(size);
    // Every directory matches these.
    if (start == "**" || start == "/**") continue;
    // `a/**` matches `a` too, and so stands for both.
    if (start.ends_with("**") || (rest.starts_with('/') && !rest.starts_with("/**/")))
      starts.push_back(start);
  }
  if (glob.ends_with("**") && !glob.ends_with("/**")) starts.push_back(glob);
  return starts;
}

}  // namespace

bool matches_more_below(const std::vector<std::string>& globs, const sys::Path& project,
                        const sys::Path& one, const sys::Path& other) {
  const auto tells_apart = [&](std::string_view start) {
    const PathGlobs directories({(start.starts_with('/') ? "" : "./") + std::string(start)},
                                project);
    const auto has = [&](const sys::Path& path) {
      return directories.matches(path.parent_path().native(), path.filename().native());
    };
    return has(one) && !has(other);
  };
  return std::ranges::any_of(globs, [&](std::string_view glob) {
    if (glob.ends_with('/')) glob.remove_suffix(1);
    if (glob.find('/') == glob.npos) return false;
    if (glob.starts_with("./")) glob.remove_prefix(2);
    const bool at_any_depth = glob.starts_with("**/") || glob.starts_with("/**/");
    return (!at_any_depth && sys::is_within(project, one)) ||
           std::ranges::any_of(starts_of(glob), tells_apart);
  });
}

}  // namespace devbox::workspace
