#include "cli/enclosure.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "cli/command.hpp"
#include "config/json.hpp"
#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using config::Mode;
using Strings = std::vector<std::string>;

template <typename Texts>
std::string json_list(const Texts& texts) {
  config::Json list{config::Json::Kind::array};
  for (const std::string& text : texts) list.items.push_back({config::Json::Kind::string, text});
  return list.dump();
}

Strings strings_of(const config::Json* list) {
  Strings texts;
  if (list == nullptr) return texts;
  for (const config::Json& item : list->items) texts.push_back(item.text);
  return texts;
}

std::optional<Mode> mode_named(std::string_view text) {
  for (const Mode mode : {Mode::deny, Mode::loopback, Mode::allow, Mode::all}) {
    if (sys::equals_ignoring_case(text, name(mode))) return mode;
  }
  return std::nullopt;
}

bool is_writable(const sys::Path& path) {
  struct statvfs status{};
  return ::statvfs(path.c_str(), &status) == 0 && (status.f_flag & ST_RDONLY) == 0;
}

/// The mode that the flags ask for, if any.
std::optional<Mode> asked_mode(const config::Overrides& flags) {
  if (flags.network.empty()) return flags.net ? std::optional(Mode::all) : std::nullopt;
  const auto mode = mode_named(flags.network);
  if (!mode) throw sys::Error("unknown mode " + flags.network, "use deny, loopback, allow or all");
  return mode;
}

void check_confinement(const Enclosure& enclosure, const config::Overrides& flags) {
  if (asked_mode(flags).value_or(Mode::all) < enclosure.mode)
    refuse_enclosed("--network " + flags.network);
  if (!flags.deny.empty() && enclosure.mode >= Mode::allow) refuse_enclosed("--deny");
  if (flags.ask) refuse_enclosed("--ask");
  if (flags.read_only && is_writable(config::Locations::discover().project))
    refuse_enclosed("--read-only");
  if (std::ranges::any_of(flags.read, is_writable)) refuse_enclosed("--ro");
}

void note_idle_grants(const Enclosure& enclosure, const config::Overrides& flags) {
  const std::pair<const char*, bool> grants[] = {
      {flags.net ? "--net" : "--network", asked_mode(flags).value_or(Mode::deny) > enclosure.mode},
      {"--allow", !flags.allow.empty()},
      {"--learn", flags.learn},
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

void note_missing_profile(const Enclosure& enclosure, const config::Request& request) {
  const config::ProfileNeeds needs = config::profile_needs(config::Locations::discover(), request);
  if (needs.name.empty() || std::ranges::count(enclosure.profiles, needs.name) > 0) return;
  const bool reachable = enclosure.mode == Mode::all ||
                         (enclosure.mode >= needs.mode &&
                          std::ranges::all_of(needs.allow, [&](const std::string& rule) {
                            return std::ranges::count(enclosure.presets, rule) > 0;
                          }));
  if (reachable && !needs.credentials) return;
  say(fmt::format(
      R"(this sandbox lacks the grants of the {0} profile: run it from the host, or add "{0}" to "profiles" in .devbox.json and open a new devbox shell)",
      needs.name));
}

}  // namespace

std::string Enclosure::describe(const config::Settings& settings) {
  std::set<std::string> presets;
  for (const config::Rule& rule : settings.network.allow) {
    if (rule.text.starts_with('@')) presets.insert(rule.text);
  }
  return fmt::format(R"({{"version": 1, "mode": "{}", "profiles": {}, "presets": {}}})"
                     "\n",
                     name(settings.network.mode), json_list(settings.profile.active),
                     json_list(presets));
}

std::optional<Enclosure> Enclosure::find() {
  if (::access(path, F_OK) < 0) return std::nullopt;
  const config::Document document(
      path, sys::read_file(path, config::limits::config_bytes, sys::Links::refuse).value());
  const config::Json* mode = document.root().find("mode");
  return Enclosure{mode_named(mode != nullptr ? mode->text : "").value_or(Mode::all),
                   strings_of(document.root().find("profiles")),
                   strings_of(document.root().find("presets"))};
}

void refuse_enclosed(std::string_view flag) {
  throw sys::Error(fmt::format("already in a sandbox, to which {} cannot be added", flag),
                   "run the command from the host");
}

int run_enclosed(const Enclosure& enclosure, const config::Request& request, bool quiet,
                 bool dry_run) {
  check_confinement(enclosure, request.overrides);
  if (!quiet) {
    note_idle_grants(enclosure, request.overrides);
    note_missing_profile(enclosure, request);
  }
  if (dry_run) {
    fmt::print("Already in a sandbox, in the mode {}: the command would run in it.\n",
               name(enclosure.mode));
    return 0;
  }
  for (const std::string& variable : request.overrides.env) {
    const std::size_t equals = variable.find('=');
    if (equals == variable.npos) continue;
    sys::checked(::setenv(variable.substr(0, equals).c_str(), variable.c_str() + equals + 1, 1),
                 "cannot set a variable of --env");
  }
  return become(request.command);
}

int become(const std::vector<std::string>& command) {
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
