#pragma once

#include <string_view>

/// What the shells' hooks hold after their variables. Version managers put their directories first
/// whenever they switch, and lazy loaders remove the functions of a tool's name. So the shims are
/// put back at each prompt, and right after such a function, for the rest of its line.
namespace devbox::cli {

inline constexpr std::string_view posix_functions = R"sh(
# The definitions of the user's functions that devbox's own stand in for.
typeset -gA _devbox_own
_devbox_adopted= _devbox_noted=${_devbox_noted-}

_devbox_define() { eval "function $1 { $2 $1 \"\$@\"; }"; }

_devbox_first() {
  local tool rest=":$PATH:"
  rest=${rest//":$_devbox_shims:"/:}
  export PATH="$_devbox_shims${rest%:}"
  for tool in "${_devbox_tools[@]}"; do
    typeset -f "$tool" >/dev/null && continue
    _devbox_own[$tool]= _devbox_adopted=
    _devbox_define "$tool" _devbox_run
  done
}

# Stands in for nvm, for each function that removes a tool's, and for a tool's lazy loader.
_devbox_adopt() {
  local name tools=" ${_devbox_tools[*]} "
  for name in $(typeset -f | command awk -v tools="$tools" '
      /^[A-Za-z0-9_:.-]+ \(\) ?\{?$/ { name = $1; next }
      name ~ /^(_devbox|nvm_)/ || /_devbox_(run|call)/ || seen[name] || /^\{ ?$|^\}$/ { next }
      { found = name == "nvm" || index(tools, " " name " ") && /unset|unfunction|load|lazy|nvm/ }
      /(unset|unfunction) / {
        found = found || name ~ /nvm|lazy/
        count = split($0, words, /[ \t;]+/)
        for (at = 1; at <= count; at++) found = found || words[at] != "" && index(tools, " " words[at] " ")
      }
      found { seen[name] = 1; print name }'); do
    _devbox_own[$name]="function $(typeset -f "$name")"
    case $tools in
      *" $name "*) _devbox_define "$name" _devbox_run ;;
      *) _devbox_define "$name" _devbox_call ;;
    esac
  done
}

_devbox_call() {
  eval "${_devbox_own[$1]}"
  "$@"
  local _devbox_status=$?
  _devbox_first
  _devbox_adopt
  return $_devbox_status
}

_devbox_run() {
  if [ -n "${_devbox_own[$1]-}" ]; then
    # A lazy loader ends by starting its tool, so it is asked for the version, in no project.
    local _devbox_here=$PWD _devbox_before=${OLDPWD-}
    if builtin cd / >/dev/null; then
      _devbox_call "$1" --version </dev/null >/dev/null 2>&1
      _devbox_own[$1]=
      builtin cd "$_devbox_here" >/dev/null || return
      OLDPWD=$_devbox_before
    fi
  fi
  if [ -x "$_devbox_shims/$1" ]; then "$_devbox_shims/$1" "${@:2}"; else command "$@"; fi
}

_devbox_python() {
  if [ "${2-} ${3-}" = '-m pip' ] && [ -x "$_devbox_shims/pip" -o -x "$_devbox_shims/pip3" ]; then
    "$_devbox_program" shim "$@"
  else
    command "$@"
  fi
}

# A shim passes on the variables that are set after this: after the start-up files, and ahead of
# the first prompt's other hooks, such as direnv's.
_devbox_note_variables() {
  local result=$?
  [ -n "$_devbox_noted" ] ||
    export _DEVBOX_BASELINE="$("$_devbox_program" shim --baseline 2>/dev/null)"
  return $result
}

_devbox_prompt() {
  local result=$?
  _devbox_first
  [ -n "$_devbox_adopted" ] || _devbox_adopt
  _devbox_adopted=yes _devbox_noted=yes
  return $result
}

# An alias to a tool's full path would go around its shim.
_devbox_alias() {
  local text head=
  if [ -n "${ZSH_VERSION-}" ]; then text=${aliases[$1]-}; else text=${BASH_ALIASES[$1]-}; fi
  while [[ $text == *' '* ]]; do
    case ${text%% *} in
      '' | env | command | [A-Za-z_]*=*) head+="${text%% *} " text=${text#* } ;;
      *) break ;;
    esac
  done
  case ${text%% *} in
    */"$1" | */"$1"[\"\']) alias "$1=$head\"\$_devbox_program\" shim $text" ;;
  esac
}

_devbox_first
_devbox_adopt
for _devbox_name in "${_devbox_tools[@]}"; do
  _devbox_define "$_devbox_name" _devbox_run
  _devbox_alias "$_devbox_name"
done
for _devbox_name in python python3; do
  typeset -f "$_devbox_name" >/dev/null || ! command -v "$_devbox_name" >/dev/null ||
    _devbox_define "$_devbox_name" _devbox_python
done
_devbox_note_variables
if [ -n "${ZSH_VERSION-}" ]; then
  autoload -Uz add-zsh-hook && add-zsh-hook precmd _devbox_prompt
  eval 'precmd_functions=(_devbox_note_variables ${precmd_functions:#_devbox_note_variables})'
elif [[ ${PROMPT_COMMAND-} != *_devbox_prompt* ]]; then
  PROMPT_COMMAND='${_devbox_program:+_devbox_note_variables}'$'\n'${PROMPT_COMMAND-}
  PROMPT_COMMAND+=$'\n''declare -F _devbox_prompt >/dev/null && _devbox_prompt'
fi
command -v devbox >/dev/null || function devbox { "$_devbox_program" "$@"; }
)sh";

inline constexpr std::string_view fish_functions = R"fish(
function _devbox_first --on-variable PATH --on-event fish_prompt --on-event fish_preexec
    test "$PATH[1]" = $_devbox_shims; and return
    set -gx PATH $_devbox_shims (string match -v -- $_devbox_shims $PATH)
end

# A shim passes on the variables that are set after the start-up files.
function _devbox_note_variables
    set -gx _DEVBOX_BASELINE ($_devbox_program shim --baseline 2>/dev/null)
end

function _devbox_first_prompt --on-event fish_prompt
    functions -e _devbox_first_prompt
    _devbox_note_variables
end

function _devbox_run
    if test -x $_devbox_shims/$argv[1]
        $_devbox_shims/$argv[1] $argv[2..]
    else
        command $argv
    end
end

function _devbox_python
    if test "$argv[2] $argv[3]" = '-m pip'; and test -x $_devbox_shims/pip -o -x $_devbox_shims/pip3
        $_devbox_program shim $argv
    else
        command $argv
    end
end

_devbox_first
_devbox_note_variables
command -q devbox; or function devbox; $_devbox_program $argv; end
for _devbox_name in $_devbox_tools
    eval "function $_devbox_name; _devbox_run $_devbox_name \$argv; end"
end
for _devbox_name in python python3
    if command -q $_devbox_name; and not functions -q $_devbox_name
        eval "function $_devbox_name; _devbox_python $_devbox_name \$argv; end"
    end
end
)fish";

}  // namespace devbox::cli
