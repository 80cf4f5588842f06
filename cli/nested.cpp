#include "cli/nested.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cli/command.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using config::Mode;
using Strings = std::vector<std::string>;

bool is_writable(const sys::Path& path) {
  struct statvfs status{};
  return ::statvfs(path.c_str(), &status) == 0 && (status.f_flag & ST_RDONLY) == 0;
}

/// The mode that the flags ask for, if any.
std::optional<Mode> asked_mode(const config::Overrides& flags) {
  if (flags.network.empty()) return flags.net ? std::optional(Mode::all) : std::nullopt;
  const auto mode = runtime::mode_named(flags.network);
  if (!mode) throw sys::Error("unknown mode " + flags.network, "use deny, loopback, allow or all");
  return mode;
}

void check_confinement(const runtime::OuterSandbox& outer, const config::Overrides& flags) {
  if (asked_mode(flags).value_or(Mode::all) < outer.mode)
    refuse_nested("--network " + flags.network);
  if (!flags.deny.empty() && outer.mode >= Mode::allow) refuse_nested("--deny");
  if (flags.ask) refuse_nested("--ask");
  if (sys::equals_ignoring_case(sys::trim(flags.backend), "vm")) refuse_nested("--backend vm");
  if (flags.read_only && is_writable(config::Locations::discover().project))
    refuse_nested("--read-only");
  if (std::ranges::any_of(flags.read, is_writable)) refuse_nested("--ro");
}

void note_idle_grants(const runtime::OuterSandbox& outer, const config::Overrides& flags) {
  const std::pair<const char*, bool> grants[] = {
      {flags.net ? "--net" : "--network", asked_mode(flags).value_or(Mode::deny) > outer.mode},
      {"--allow", !flags.allow.empty()},
      {"--learn", flags.learn},
      {"--reveal", !flags.reveal.empty()},
      {"--host-port", !flags.host_ports.empty()},
      {"--publish", !flags.publish.empty()},
      {"--ro", !flags.read.empty()},
      {"--rw", !flags.write.empty()},
      {"--with", !flags.with.empty()},
      {"--ptrace", flags.ptrace}};
  Strings idle;
  for (const auto& [flag, given] : grants) {
    if (given) idle.emplace_back(flag);
  }
  if (idle.empty()) return;
  say(fmt::format("already in a sandbox, where nothing more is granted: ignoring {}",
                  fmt::join(idle, ", ")));
}

void note_missing_profile(const runtime::OuterSandbox& outer, const config::Request& request) {
  const config::ProfileNeeds needs = config::profile_needs(config::Locations::discover(), request);
  if (needs.name.empty() || std::ranges::count(outer.profiles, needs.name) > 0) return;
  const bool reachable =
      outer.mode == Mode::all ||
      (outer.mode >= needs.mode && std::ranges::all_of(needs.allow, [&](const std::string& rule) {
         return std::ranges::count(outer.presets, rule) > 0;
       }));
  if (reachable && !needs.credentials) return;
  say(fmt::format(
      R"(this sandbox lacks the grants of the {0} profile: run it from the host, or add "{0}" to "profiles" in .devbox.json and open a new devbox shell)",
      needs.name));
}

}  // namespace

void refuse_nested(std::string_view flag) {
  throw sys::Error(fmt::format("already in a sandbox, to which {} cannot be added", flag),
                   "run the command from the host");
}

int run_nested(const runtime::OuterSandbox& outer, const config::Request& request, bool quiet,
               bool dry_run) {
  if (!request.overrides.policy.empty()) refuse_nested("--policy");
  if (!request.overrides.image.empty()) refuse_nested("--image");
  check_confinement(outer, request.overrides);
  if (!quiet) {
    note_idle_grants(outer, request.overrides);
    note_missing_profile(outer, request);
  }
  if (dry_run) {
    fmt::print("Already in a sandbox, in the mode {}: the command would run in it.\n",
               name(outer.mode));
    return 0;
  }
  for (const std::string& variable : request.overrides.env) {
    const std::size_t equals = variable.find('=');
    if (equals == variable.npos) continue;
    sys::checked(::setenv(variable.substr(0, equals).c_str(), variable.c_str() + equals + 1, 1),
                 "cannot set a variable of --env");
  }
  return exec_command(request.command);
}

int exec_command(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  const int cause = errno;
  say(fmt::format("{}: {}", command[0],
                  cause == ENOENT ? "command not found" : std::strerror(cause)));
  return cause == ENOENT ? 127 : 126;
}

}  // namespace devbox::cli
