#include "sandbox/files/shell.hpp"

#include <algorithm>

#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/environment.hpp"
#include "sys/text.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Text = std::string_view;

constexpr Text name_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
constexpr Text hidden_name = "_devbox_hidden";

/// Prompt themes set the prompt anew each time, so the marker does too, after them.
constexpr Text posix_marker = R"(
_devbox_mark() { case ${PS1-} in *'(devbox) '*) ;; *) PS1="(devbox) ${PS1-}" ;; esac; }
if [ -n "${ZSH_VERSION-}" ]; then
  autoload -Uz add-zsh-hook && add-zsh-hook precmd _devbox_mark
elif [ -n "${BASH_VERSION-}" ]; then
  PROMPT_COMMAND="${PROMPT_COMMAND-}
declare -F _devbox_mark >/dev/null && _devbox_mark"
fi
)";

/// The copies lie in the home, wherever the host keeps the originals.
constexpr Text zshenv_ending = R"(
[ -e "${ZDOTDIR-}/.zshrc" ] || unset ZDOTDIR
)";

constexpr Text fish_marker = R"(
if status is-interactive; and functions -c fish_prompt _devbox_prompt
    function fish_prompt
        set -l lines (_devbox_prompt)
        set lines[1] "(devbox) $lines[1]"
        string join \n -- $lines
    end
end
)";

/// Where the shell word that starts at `at` ends. A quote that does not open the word is taken to
/// close a string around it, as in an alias.
std::size_t end_of_word(Text script, std::size_t at) {
  const char quote =
      at < script.size() && (script[at] == '"' || script[at] == '\'' || script[at] == '`')
          ? script[at++]
          : '\0';
  for (int depth = 0; at < script.size(); ++at) {
    const char c = script[at];
    if (c == '\\' && quote != '\'') {
      ++at;
    } else if (c == '(' && (quote == 0 || (quote == '"' && script[at - 1] == '$'))) {
      ++depth;
    } else if (depth > 0) {
      depth -= c == ')' ? 1 : 0;
    } else if (quote != 0 ? c == quote : Text(" \t\n;&|)\"'").find(c) != Text::npos) {
      return quote != 0 ? at + 1 : at;
    }
  }
  return script.size();
}

/// What stands before `start` in the same command, as far as it can matter.
Text words_before(Text script, std::size_t start) {
  const Text before = script.substr(0, start).substr(start - std::min<std::size_t>(start, 200));
  return sys::trim(before.substr(before.find_last_of("\n;&|") + 1));
}

/// Whether the name that stands between `start` and `end` is being assigned to, by `NAME=` or by
/// fish's `set -x NAME `.
bool is_assigned(Text script, std::size_t start, std::size_t end) {
  if (end == script.size() ||
      (start > 0 && Text(" \t\n;'\"").find(script[start - 1]) == Text::npos))
    return false;
  if (script[end] == '=') return true;
  const Text line = words_before(script, start);
  return script[end] == ' ' && (line == "set" || line == "setenv" ||
                                (line.starts_with("set -") && line[line.rfind(' ') + 1] == '-'));
}

/// Whether assigning `word` to `name`, after the words `before`, is left out of the copy.
bool is_hidden(Text before, Text name, Text word) {
  // A path may hold a hash, as under Nix.
  const bool token = word.find('/') == Text::npos ? workspace::holds_token(word)
                                                  : workspace::has_url_credentials(word);
  if (std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; })) {
    return token || workspace::stays_outside(name);
  }
  // Aliases and the locals of functions have such names too, and `key` there is no secret.
  const bool exported = before.find("export") != Text::npos || before.starts_with("setenv") ||
                        before.ends_with(" -x") || before.ends_with(" -gx") ||
                        before.ends_with(" -Ux");
  if (exported) return token || workspace::stays_outside(name);
  return (token && word.find_first_of(" \n") == Text::npos) ||
         (name.ends_with("_proxy") && before != "alias");
}

/// ~/.zshenv may set ZDOTDIR without exporting it. To ask zsh would run it on the host at each
/// launch.
Path zsh_directory(Layout& layout, const Environment& host, const Path& settings) {
  if (host.contains("ZDOTDIR")) return host.at("ZDOTDIR");
  const Path& home = layout.locations().home;
  if (read_dotfile(layout, home / ".zshenv").find("ZDOTDIR=") == std::string::npos) return home;
  for (const Path& usual : {settings / "zsh", home / ".zsh"}) {
    if (sys::is_present(usual / ".zshrc")) return usual;
  }
  return home;
}

/// Covers `relative` in the private home with the host's `source`, less secrets, and `ending`.
void add_script(Layout& layout, const Path& source, const Path& relative, Text ending = {}) {
  const std::string script = script_without_secrets(read_dotfile(layout, source));
  if (script.empty() && ending.empty()) return;
  layout.add({Mount::Kind::cover,
              layout.locations().real_home / relative,
              {},
              script + std::string(ending),
              0444});
}

void add_scripts(Layout& layout, const Path& source, const Path& relative) {
  for (const Path& file : sys::children_of(source))
    add_script(layout, file, relative / file.filename());
}

}  // namespace

std::string script_without_secrets(Text script) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t at = script.find_first_of(name_characters), end = 0; at != Text::npos;
       at = script.find_first_of(name_characters, end)) {
    end = std::min(script.find_first_not_of(name_characters, at), script.size());
    if (!is_assigned(script, at, end) || script.substr(at, end - at) == "SSH_AUTH_SOCK") continue;
    const std::size_t value =
        script[end] == '=' ? end + 1 : std::min(script.find_first_not_of(' ', end), script.size());
    const std::size_t line = script.substr(0, at).find_last_of("\n#");
    const bool comment = line != Text::npos && script[line] == '#';
    const std::size_t value_end =
        end_of_word(comment ? script.substr(0, script.find('\n', end)) : script, value);
    const Text word = script.substr(value, value_end - value);
    if (!is_hidden(words_before(script, at), script.substr(at, end - at), word)) continue;
    result.append(script, copied, at - copied).append(hidden_name).push_back(script[end]);
    copied = end = value_end;
  }
  return result.append(script, copied);
}

void add_shell_files(Layout& layout, const Environment& host) {
  const Path& home = layout.locations().home;
  const Path settings = layout.locations().user_config.parent_path().parent_path();
  const Path zsh = zsh_directory(layout, host, settings);
  layout.plan().environment.try_emplace("PS1", "(devbox) $ ");

  for (const char* name : {".bashrc", ".profile"})
    add_script(layout, home / name, name, posix_marker);
  for (const char* name : {".bash_profile", ".bash_login"}) {
    if (sys::is_present(home / name)) add_script(layout, home / name, name, posix_marker);
  }
  for (const char* name : {".bash_aliases", ".aliases"}) add_script(layout, home / name, name);
  add_scripts(layout, home / ".bashrc.d", ".bashrc.d");

  add_script(layout, zsh / ".zshrc", ".zshrc", posix_marker);
  const Path zshenv = (sys::is_present(zsh / ".zshenv") ? zsh : home) / ".zshenv";
  if (sys::is_present(zshenv)) add_script(layout, zshenv, ".zshenv", zshenv_ending);
  for (const char* name : {".zprofile", ".zlogin", ".p10k.zsh"})
    add_script(layout, zsh / name, name);

  if (sys::is_present(settings / "fish") ||
      (host.contains("SHELL") && host.at("SHELL").ends_with("fish"))) {
    add_script(layout, settings / "fish/config.fish", ".config/fish/config.fish", fish_marker);
    add_scripts(layout, settings / "fish/conf.d", ".config/fish/conf.d");
    for (const char* name : {"fish/functions", "fish/completions"})
      share(layout, settings / name, Path(".config") / name);
  }
  share(layout, settings / "starship.toml", ".config/starship.toml");
  for (const char* name :
       {".inputrc", ".dircolors", ".cargo/env", ".oh-my-zsh/oh-my-zsh.sh", ".oh-my-zsh/lib",
        ".oh-my-zsh/plugins", ".oh-my-zsh/themes", ".oh-my-zsh/tools", ".oh-my-zsh/custom/plugins",
        ".oh-my-zsh/custom/themes"}) {
    share(layout, home / name, name);
  }
}

}  // namespace devbox::sandbox
