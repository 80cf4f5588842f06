#include "workspace/rules/path_globs.hpp"

#include <algorithm>

namespace devbox::workspace {

PathGlobs::PathGlobs(const std::vector<std::string>& globs, const sys::Path& project)
    : project_(project) {
  for (std::string_view glob : globs) {
    if (glob.ends_with('/')) glob.remove_suffix(1);
    const bool anchored = glob.find('/') != glob.npos;
    if (glob.starts_with("./")) glob.remove_prefix(2);
    if (!anchored) {
      names_.emplace_back(glob);
    } else {
      // In .gitignore a leading slash means the project, so that reading counts as well.
      if (glob.starts_with('/')) absolute_.emplace_back(glob);
      relative_.emplace_back(glob.starts_with('/') ? std::string(glob) : '/' + std::string(glob));
    }
  }
}

bool PathGlobs::matches(std::string_view directory, std::string_view name) const {
  const auto any = [](const std::vector<config::Glob>& globs, std::string_view text) {
    return std::any_of(globs.begin(), globs.end(), [&](auto& glob) { return glob.matches(text); });
  };
  if (any(names_, name)) return true;
  if (relative_.empty()) return false;
  const std::string path = std::string(directory).append(1, '/').append(name);
  const bool in_project = path.starts_with(project_) && path[project_.size()] == '/';
  return any(absolute_, path) ||
         (in_project && any(relative_, std::string_view(path).substr(project_.size())));
}

}  // namespace devbox::workspace
