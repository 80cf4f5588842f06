#include "workspace/gate/stray_links.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "sys/resolved_path.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

/// Where `text` leads from `directory` if none of its names is a link. Nothing if it has a `..`
/// after a name, since that name can become one.
std::optional<Path> target_of(const Path& directory, const Path& text) {
  Path target = text.is_absolute() ? "/" : directory;
  bool descends = false;
  for (const Path& part : text.relative_path()) {
    if (part.empty() || part == ".") continue;
    if (part == ".." && descends) return std::nullopt;
    descends = part != "..";
    target = descends ? target / part : target.parent_path();
  }
  return target;
}

bool names_dependency(const Path& path) {
  return std::ranges::any_of(
      path, [](const Path& part) { return Names::builtin().is_dependency(part.native()); });
}

}  // namespace

bool strays(const Plan& plan, const Rules& rules, const Path& path, std::string_view text) {
  const Place place = rules.classify(path);
  if (place.dependency) return false;
  const auto target = target_of(path.parent_path(), text);
  if (!target) return true;
  const auto is_unmasked = [&](const Path& end) {
    const Place there = rules.classify(end);
    return plan.grant_of(end) != nullptr &&
           (there.dependency || there.refs || (there.revealed && !place.revealed));
  };

  const auto route = sys::ResolvedPath::of(*target);
  // Private homes lie in the one, and the other leads into any process's mounts.
  const std::array ways_in{sys::ResolvedPath::of(plan.locations.state).end, Path("/proc")};
  if (route.has_link_in(ways_in) || sys::is_within_any(route.end, ways_in)) return true;
  if (is_unmasked(*target) || is_unmasked(route.end)) return true;
  const bool ends_within = plan.grant_of(route.end) != nullptr;
  // It comes back by a link of the host's, and the names after that can change their meaning.
  if (plan.grant_of(*target) == nullptr && (ends_within || route.has_link_in(plan.roots())) &&
      names_dependency(*target))
    return true;
  if (ends_within) return false;
  // A virtual environment links to its interpreter, which only the sandbox may have.
  if (route.mode == 0) return sys::is_present(route.end.parent_path());
  return S_ISDIR(route.mode) || place.secret != Secret::none;
}

}  // namespace devbox::workspace
