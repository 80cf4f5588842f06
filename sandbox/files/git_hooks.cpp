#include "sandbox/files/git_hooks.hpp"

#include <sys/stat.h>

#include "sandbox/files/named_files.hpp"
#include "sandbox/files/token_files.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

std::string shown(const Layout& layout, const Path& path) {
  return config::display_path(path, layout.locations());
}

bool is_hook(const Path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_mode & S_IXUSR) != 0 && file.extension() != ".sample";
}

/// Whether git stops when a hook of this name fails (githooks(5)).
bool can_refuse(const std::string& name) {
  return name.starts_with("pre") || name.ends_with("-msg");
}

}  // namespace

Path git_path(const Layout& layout, std::string_view value) {
  constexpr std::string_view optional = ":(optional)";
  if (value.starts_with(optional)) value.remove_prefix(optional.size());
  if (!value.starts_with('/') && !value.starts_with("~/")) return {};
  return config::expand_path(value, layout.locations().home, "/");
}

void follow_git_hook(Layout& layout, const Environment& host, const std::string& name,
                     std::vector<std::string> command, bool refuses) {
  follow_reference(layout, {},
                   {config::AgentSetup::Reference::Kind::git_hook, "the git hook " + name,
                    std::move(command), layout.locations().project, refuses},
                   host);
}

void add_git_hooks(Layout& layout, const Environment& host, const Path& directory, bool in_force) {
  if (directory.empty() || !sys::is_present(directory)) return;
  if (sys::is_within_any(directory, layout.plan().writable)) return;
  config::UserSetup& setup = layout.plan().user_setup;
  const std::vector<Path> withheld = withheld_in(layout, directory);
  const Path real = sys::ResolvedPath::of(directory).end;
  if (!layout.show(directory) && !layout.shows(real)) {
    if (!in_force) return;
    return setup.blocking("the git hook at " + shown(layout, directory),
                          "it lies among credentials, holds the project, or is reached through a "
                          "link that a sandbox can change",
                          "move it, or " + grant_line(layout, directory));
  }
  if (sys::is_within_any(real, layout.plan().writable)) return;
  cover_withheld(layout, withheld, directory);
  for (const Path& name : withheld) {
    const Path file = directory / name;
    if (!in_force || file.extension() == ".sample" || (!name.has_parent_path() && is_hook(file)))
      continue;
    setup.missing(shown(layout, file) + " of your git hooks", "it seems to hold a token",
                  "to show it anyway, " + grant_line(layout, file));
  }
  for (const Path& hook : sys::children_of(directory)) {
    if (!is_hook(hook)) continue;
    if (in_force) {
      follow_git_hook(layout, host, hook.filename(), {hook}, can_refuse(hook.filename()));
    } else if (!is_withheld(layout, hook)) {
      layout.show(hook);
    }
  }
  if (in_force) setup.carried("the git hooks in " + shown(layout, directory), "read-only");
}

void check_repository_hooks(Layout& layout, std::string_view hooks_path) {
  const Path directory = git_path(layout, hooks_path);
  if (directory.empty() || sys::is_within_any(directory, layout.plan().writable) ||
      !sys::is_present(directory) || layout.shows(sys::ResolvedPath::of(directory).end))
    return;
  layout.plan().user_setup.blocking(
      "the repository's core.hooksPath, " + shown(layout, directory) + ",",
      "a project's settings show no path of the host", grant_line(layout, directory));
}

}  // namespace devbox::sandbox
