#include "sandbox/files/dotfiles.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace devbox::sandbox {
namespace {

using sys::Path;

/// An agent's state file grows with every project.
constexpr std::size_t dotfile_bytes = 256 << 20;

}  // namespace

std::string read_dotfile(Layout& layout, const Path& path) {
  const auto route = layout.resolve(path);
  if (!route || !S_ISREG(route->mode) || ::access(route->end.c_str(), R_OK) != 0) return {};
  return sys::read_file(route->end, dotfile_bytes, sys::Links::refuse).value_or("");
}

bool share(Layout& layout, const Path& source, const Path& relative) {
  const Path target = layout.locations().real_home / relative;
  if (!layout.show_at(source, target)) return false;
  layout.plan().shared.push_back(target);
  // A link that a sandbox has made must not choose what the next one sees.
  if (sys::is_within_any(sys::ResolvedPath::of(source).end, layout.plan().writable)) return true;
  for (const Path& child : sys::children_of(source)) {
    std::error_code error;
    const Path text = std::filesystem::read_symlink(child, error);
    if (error) continue;
    if (text.is_absolute()) {
      layout.show(text);
    } else if (const Path end = config::expand_path(text.native(), {}, target);
               !sys::is_within(end, target) && !layout.buries_private(end)) {
      layout.show_at(child, end);
    }
  }
  return true;
}

}  // namespace devbox::sandbox
