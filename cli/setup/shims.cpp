#include "cli/setup/shims.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>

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

// Version managers put their directories first whenever they switch. The functions hold for what
// the user types, even on the same line; the prompt's hook restores PATH for other programs.
std::string posix_hook(const sys::Path& devbox, const sys::Path& directory,
                       const std::vector<std::string>& tools) {
  std::string text =
      fmt::format(R"(# Written by devbox setup, for bash and zsh.
_devbox_shims={}
_devbox_first() {{
  local result=$? rest=":$PATH:"
  rest=${{rest//":$_devbox_shims:"/:}}
  export PATH="$_devbox_shims${{rest%:}}"
  return $result
}}
_devbox_run() {{
  if [ -x "$_devbox_shims/$1" ]; then "$_devbox_shims/$1" "${{@:2}}"; else command "$@"; fi
}}
_devbox_first
if [ -n "${{ZSH_VERSION-}}" ]; then
  autoload -Uz add-zsh-hook && add-zsh-hook precmd _devbox_first
elif [[ ${{PROMPT_COMMAND-}} != *_devbox_first* ]]; then
  PROMPT_COMMAND+=$'\n''declare -F _devbox_first >/dev/null && _devbox_first'
fi
_devbox_program={}
command -v devbox >/dev/null || function devbox {{ "$_devbox_program" "$@"; }}
# An alias to a tool's full path would go around its shim.
_devbox_alias() {{
  local text head=
  if [ -n "${{ZSH_VERSION-}}" ]; then text=${{aliases[$1]-}}; else text=${{BASH_ALIASES[$1]-}}; fi
  while [[ $text == *' '* ]]; do
    case ${{text%% *}} in
      '' | env | command | [A-Za-z_]*=*) head+="${{text%% *}} " text=${{text#* }} ;;
      *) break ;;
    esac
  done
  case ${{text%% *}} in
    */"$1" | */"$1"[\"\']) alias "$1=$head\"\$_devbox_program\" shim $text" ;;
  esac
}}
)",
                  sys::shell_word(directory.native()), sys::shell_word(devbox.native()));
  for (const std::string& tool : tools) {
    text += fmt::format("function {0} {{ _devbox_run {0} \"$@\"; }}; _devbox_alias {0}\n", tool);
  }
  return text;
}

std::string fish_hook(const sys::Path& devbox, const sys::Path& directory,
                      const std::vector<std::string>& tools) {
  std::string text = fmt::format(R"(# Written by devbox setup, for fish.
set -g _devbox_shims {}
function _devbox_first --on-event fish_prompt --on-event fish_preexec
    while set -l at (contains -i -- $_devbox_shims $PATH)
        set -e PATH[$at]
    end
    set -gx PATH $_devbox_shims $PATH
end
function _devbox_run
    if test -x $_devbox_shims/$argv[1]
        $_devbox_shims/$argv[1] $argv[2..]
    else
        command $argv
    end
end
_devbox_first
command -q devbox; or function devbox; {} $argv; end
)",
                                 fish_word(directory.native()), fish_word(devbox.native()));
  for (const std::string& tool : tools) {
    text += fmt::format("function {0}; _devbox_run {0} $argv; end\n", tool);
  }
  return text;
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
