#include "runtime/files/fork_git.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sandbox/files/channels.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::runtime {
namespace {

using sandbox::Mount;

constexpr std::string_view wrapper = R"sh(#!/bin/sh
# In a fork, only a directory that the fork has made can be renamed.
own=${0%/*} rest=:$PATH:
while [ "${rest#*:"$own":}" != "$rest" ]; do rest=${rest%%:"$own":*}:${rest#*:"$own":}; done
rest=${rest#:}
PATH=${rest%:}

remake_sources() (
  while [ $# -gt 0 ]; do
    case $1 in
      -C) cd "${2:-.}" 2>/dev/null && shift || exit ;;
      -c) shift ;;
      --no-pager | --no-optional-locks | --literal-pathspecs) ;;
      *) break ;;
    esac
    [ $# -gt 0 ] && shift
  done
  [ "$1" = mv ] && shift || exit
  for word; do case $word in -n | --dry-run) exit ;; esac; done
  git mv -n "$@" >/dev/null 2>&1 || exit
  while [ $# -gt 1 ]; do
    source=${1%/} copy=${1%/}.devbox-$$
    shift
    [ -d "$source" ] && [ ! -L "$source" ] && git ls-files --error-unmatch -- "$source" >/dev/null 2>&1 ||
      continue
    if cp -a -- "$source" "$copy"; then
      rm -rf -- "$source" && mv -T -- "$copy" "$source"
    else
      rm -rf -- "$copy"
    fi
  done
)

case " $* " in *" mv "*) remake_sources "$@" ;; esac
exec git "$@"
)sh";

}  // namespace

void let_git_move_directories(sandbox::FilePlan& plan) {
  if (!sys::find_host_program("git", plan.writable)) return;
  const sys::Path directory = sys::Path(sandbox::channel_directory) / "fork";
  const auto add = [&](Mount mount) {
    plan.mounts.insert(std::ranges::find(plan.mounts, Mount::Kind::seal, &Mount::kind),
                       std::move(mount));
  };
  add({Mount::Kind::file, directory / "git", {}, std::string(wrapper)});
  plan.environment["PATH"].insert(0, directory.native() + ':');
  // Some agents run each command in a login shell, and Debian's sets the variable anew.
  const sys::ResolvedPath profile = sys::ResolvedPath::of("/etc/profile");
  if (!S_ISREG(profile.mode) || !profile.links.empty()) return;
  // An image has a file of its own.
  if (std::ranges::count(plan.mounts, sys::Path("/etc"), &Mount::source) == 0) return;
  const auto text = sys::read_file(profile.end, config::limits::config_bytes, sys::Links::refuse);
  add({Mount::Kind::cover,
       profile.end,
       {},
       text.value_or("") + "\nPATH=" + directory.native() + ":$PATH\n",
       0444});
}

}  // namespace devbox::runtime
