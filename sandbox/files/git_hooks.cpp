#include "sandbox/files/git_hooks.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/token_files.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

std::string shown(const Layout& layout, const Path& path) {
  return config::display_path(path, layout.locations());
}

std::string grant_line(const Path& path) {
  return "run with --ro " + sys::shell_word(path.native());
}

/// Any other file may be the hook's own secret.
bool is_script(const sys::ResolvedPath& route) {
  return (route.mode & S_IXUSR) != 0 || route.end.extension() == ".sh" ||
         route.end.extension() == ".py";
}

/// Whether git stops when a hook of this name fails (githooks(5)).
bool can_refuse(const std::string& name) {
  return name.starts_with("pre") || name.ends_with("-msg");
}

/// Whether a hook in `directory` that can refuse has the name of `file` in its text.
bool is_needed_to_refuse(Layout& layout, const Path& directory, const Path& file) {
  if (!is_script(sys::ResolvedPath::of(file))) return false;
  std::error_code no_file;
  return std::ranges::any_of(sys::children_of(directory), [&](const Path& hook) {
    return can_refuse(hook.filename()) && hook.extension() != ".sample" &&
           std::filesystem::file_size(hook, no_file) <= config::limits::config_bytes &&
           read_dotfile(layout, hook).find(file.filename().native()) != std::string::npos;
  });
}

void tell(Layout& layout, bool stops, const std::string& what, const std::string& why,
          const std::string& fix) {
  config::UserSetup& setup = layout.plan().user_setup;
  stops ? setup.blocking(what, why, fix) : setup.missing(what, why, fix);
}

}  // namespace

Path git_path(const Layout& layout, std::string_view value) {
  constexpr std::string_view optional = ":(optional)";
  if (value.starts_with(optional)) value.remove_prefix(optional.size());
  if (!value.starts_with('/') && !value.starts_with("~/")) return {};
  return config::expand_path(value, layout.locations().home, "/");
}

void follow_git_hook(Layout& layout, const std::string& name, std::string_view code, bool refuses) {
  const Path& home = layout.locations().home;
  std::string text(code);
  std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
  for (const std::string& start :
       std::initializer_list<std::string>{"~/", "$HOME/", "${HOME}/", home.native() + '/'}) {
    for (auto at = text.find(start); at != text.npos; at = text.find(start, at)) {
      at += start.size();
      const std::size_t end = text.find_first_of(" \t\r\n;&|<>()`$", at);
      const Path file = (home / text.substr(at, end - at)).lexically_normal();
      const auto route = layout.resolve(file);
      if (!route || !S_ISREG(route->mode)) continue;
      const bool may_show = is_script(*route) && !is_withheld(layout, file);
      if ((may_show || layout.shows(route->end)) && layout.show(file)) continue;
      // The hook may pass all if its script is absent.
      tell(layout, refuses && is_script(*route),
           fmt::format("{}, which the git hook {} names,", shown(layout, file), name),
           "it may hold a secret", grant_line(file));
    }
  }
}

void add_git_hooks(Layout& layout, const Path& directory, bool in_force) {
  if (directory.empty() || !sys::is_present(directory)) return;
  if (sys::is_within_any(directory, layout.plan().writable)) return;
  config::UserSetup& setup = layout.plan().user_setup;
  const auto show = [&](const Path& path) {
    if (layout.show(path) || layout.shows(sys::ResolvedPath::of(path).end)) return true;
    if (in_force) {
      setup.blocking("the git hook at " + shown(layout, path),
                     "it lies among credentials, holds the project, or is reached through a link "
                     "that a sandbox can change",
                     "move it, or " + grant_line(path));
    }
    return false;
  };
  const std::vector<Path> withheld = withheld_in(layout, directory);
  if (!show(directory) ||
      sys::is_within_any(sys::ResolvedPath::of(directory).end, layout.plan().writable))
    return;
  cover_withheld(layout, withheld, directory);
  for (const Path& name : withheld) {
    const Path file = directory / name;
    if (!in_force || file.extension() == ".sample") continue;
    tell(layout, can_refuse(name) || is_needed_to_refuse(layout, directory, file),
         shown(layout, file) + " of your git hooks", "it seems to hold a token",
         "to show it anyway, " + grant_line(sys::ResolvedPath::of(file).end));
  }
  for (const Path& hook : sys::children_of(directory)) {
    struct stat status{};
    if (::stat(hook.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) continue;
    if ((status.st_mode & S_IXUSR) == 0 || hook.extension() == ".sample") continue;
    if (is_withheld(layout, hook) || !show(hook)) continue;
    // What a sandbox can write must not choose what the next one sees.
    if (!in_force || status.st_size > off_t{config::limits::config_bytes} ||
        sys::is_within_any(sys::ResolvedPath::of(hook).end, layout.plan().writable))
      continue;
    follow_git_hook(layout, hook.filename(), read_dotfile(layout, hook),
                    can_refuse(hook.filename()));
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
      "a project's settings show no path of the host", grant_line(directory));
}

}  // namespace devbox::sandbox
