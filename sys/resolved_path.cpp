#include "sys/resolved_path.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sys/shortage.hpp"

namespace devbox::sys {
namespace {

/// The kernel's own bound (path_resolution(7)).
constexpr std::size_t most_links = 40;

void walk(ResolvedPath& route, const Path& path) {
  for (const Path& part : path) {
    if (part.empty() || part == ".") continue;
    route.end = part == ".." ? route.end.parent_path() : route.end / part;
    struct stat status{};
    route.mode = ::lstat(route.end.c_str(), &status) == 0 ? status.st_mode : 0;
    if (!S_ISLNK(route.mode)) continue;
    std::error_code error;
    const Path text = std::filesystem::read_symlink(route.end, error);
    route.mode = 0;
    if (error || route.links.size() == most_links) continue;
    route.links.push_back({route.end, text});
    route.end = route.end.parent_path();
    route.mode = S_IFDIR;
    walk(route, text);
  }
}

}  // namespace

ResolvedPath ResolvedPath::of(const Path& path) {
  ResolvedPath route;
  walk(route, path);
  return route;
}

bool ResolvedPath::has_link_in(std::span<const Path> roots) const {
  return std::any_of(links.begin(), links.end(),
                     [&](const Link& link) { return is_within_any(link.path, roots); });
}

bool is_within_any(const Path& path, std::span<const Path> roots) {
  return std::any_of(roots.begin(), roots.end(),
                     [&](const Path& root) { return is_within(path, root); });
}

bool is_present(const Path& path) { return ::access(path.c_str(), F_OK) == 0; }

std::vector<Path> children_of(const Path& directory) {
  std::vector<Path> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    children.push_back(entry->path());
  }
  throw_if_shortage(error.value(), directory.native());
  std::sort(children.begin(), children.end());
  return children;
}

}  // namespace devbox::sys
