#include "cli/setup/shims.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/setup/shell_functions.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

std::string search_path() {
  const char* path = std::getenv("PATH");
  return path != nullptr ? path : "";
}

std::string& path_with_shims() {
  static std::string path;
  return path;
}

}  // namespace

sys::Path shim_directory(const config::Locations& locations) { return locations.state / "shims"; }

void hide_shims() {
  std::string path = search_path();
  auto directories = sys::split(path, ':');
  const auto is_shims = [](std::string_view directory) {
    return directory.ends_with("/devbox/shims") || directory.ends_with("/devbox/shims/");
  };
  if (std::erase_if(directories, is_shims) == 0) return;
  // An empty PATH would mean the current directory.
  if (directories.empty()) directories = {"/usr/bin", "/bin"};
  ::setenv("PATH", fmt::format("{}", fmt::join(directories, ":")).c_str(), 1);
  path_with_shims() = std::move(path);
}

void restore_shims() {
  if (!path_with_shims().empty()) ::setenv("PATH", path_with_shims().c_str(), 1);
}

sys::Path find_on_path(const std::string& name) {
  const std::string path = search_path();
  for (const sys::Path directory : sys::split(path, ':')) {
    sys::Path program = directory / name;
    std::error_code error;
    if (directory.is_absolute() && ::access(program.c_str(), X_OK) == 0 &&
        std::filesystem::is_regular_file(program, error)) {
      return program;
    }
  }
  return {};
}

// A script and not a link: a shell passes over a dangling link, and would run the tool unconfined.
std::string shim_script(const sys::Path& devbox, const std::string& tool) {
  return fmt::format(R"(#!/bin/sh
# Written by devbox setup: runs {1} in a sandbox.
devbox={0}
[ -x "$devbox" ] || devbox=$(command -v devbox) || {{
  echo "devbox is gone, so {1} cannot be sandboxed. Install it again, or delete ${{0%/*}}." >&2
  exit 125
}}
exec "$devbox" shim {1} "$@"
)",
                     sys::shell_word(devbox.native()), tool);
}

std::string posix_hook(const sys::Path& devbox, const sys::Path& directory,
                       const std::vector<std::string>& tools) {
  return fmt::format(
      "# Written by devbox setup, for bash and zsh.\n"
      "_devbox_shims={}\n_devbox_program={}\n_devbox_tools=({})\n{}",
      sys::shell_word(directory.native()), sys::shell_word(devbox.native()), fmt::join(tools, " "),
      posix_functions);
}

std::string fish_hook(const sys::Path& devbox, const sys::Path& directory,
                      const std::vector<std::string>& tools) {
  return fmt::format(
      "# Written by devbox setup, for fish.\n"
      "set -g _devbox_shims {}\nset -g _devbox_program {}\nset -g _devbox_tools {}\n{}",
      fish_word(directory.native()), fish_word(devbox.native()), fmt::join(tools, " "),
      fish_functions);
}

std::string fish_word(std::string_view word) {
  std::string quoted = "'";
  for (const char c : word) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + "'";
}

}  // namespace devbox::cli
