#include "sandbox/files/given_variables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/tokens.hpp"
#include "sys/text.hpp"
#include "workspace/rules/stand_in.hpp"

namespace devbox::sandbox {
namespace {

using Text = std::string_view;

/// What git tells its hooks (githooks(5)).
constexpr Text git_variables =
    "GIT_DIR GIT_COMMON_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX GIT_EDITOR GIT_AUTHOR_DATE "
    "GIT_COMMITTER_DATE GIT_REFLOG_ACTION";
/// The starts of names that are about the host's session, and not about the command.
constexpr Text host_prefixes =
    "_ SHLVL OLDPWD TMPDIR LD_ XDG_ DBUS_ SSH_ BASH_ GIT_EXEC_PATH NVM_ MAKEFLAGS MAKELEVEL MFLAGS "
    "MAKE_ DEVBOX_ VSCODE_ ELECTRON_ npm_ NPM_CONFIG_";

bool is_masked(workspace::Secret format, const std::string& name, const std::string& value) {
  const auto stand_in = [](Text) { return std::string("x"); };
  return !workspace::mask(format, name + "=\"" + value + "\"\n", {stand_in}).keys.empty();
}

/// A script may have read it from a masked `.env`, so that file's standard holds. Words, flags and
/// paths pass too, under a name that is no credential's.
bool is_plain(const std::string& name, const std::string& value) {
  if (config::stays_outside(name) || value.find_first_of("\"\n") != Text::npos) return false;
  if (!is_masked(workspace::Secret::dotenv, name, value)) return true;
  const bool is_readable =
      value.starts_with("--") || value.starts_with('/') || value.starts_with("./") ||
      value.find_first_not_of("abcdefghijklmnopqrstuvwxyz*:,./_- ") == Text::npos;
  return is_readable && !is_masked(workspace::Secret::settings, name, value);
}

}  // namespace

void add_given_variables(Layout& layout, const config::Settings& settings,
                         const FileRequest& request) {
  if (!request.given) return;
  FilePlan& plan = layout.plan();
  for (const Text name : sys::split(git_variables, ' ')) {
    if (const auto found = request.host.find(std::string(name)); found != request.host.end())
      plan.environment.insert(*found);
  }
  if (const auto index = request.host.find("GIT_INDEX_FILE"); index != request.host.end()) {
    // git takes a missing index for an empty one, and a check of what is staged then passes.
    const sys::Path file = sys::ResolvedPath::of(request.directory / index->second).end;
    if (!layout.shows(file)) {
      plan.user_setup.blocking("the index that git names for its hook", "it is outside the project",
                               "grant its directory under \"fs.write\" in .devbox.json");
    }
  }
  std::vector<std::string> withheld;
  for (const std::string& name : *request.given) {
    const auto names_it = [&](const config::Secret& secret) {
      return secret.name == name || secret.from_env == name ||
             std::ranges::count(secret.aliases, name) > 0;
    };
    if (plan.environment.contains(name) || std::ranges::any_of(settings.secrets, names_it) ||
        std::ranges::any_of(sys::split(host_prefixes, ' '),
                            [&](Text prefix) { return name.starts_with(prefix); }))
      continue;
    if (settings.env.may_pass && is_plain(name, request.host.at(name))) {
      plan.environment[name] = request.host.at(name);
    } else {
      withheld.push_back(name);
    }
  }
  if (withheld.empty()) return;
  const std::string what = fmt::format("${}", fmt::join(withheld, ", $"));
  if (!settings.env.may_pass)
    return plan.user_setup.missing(what, "your organisation forbids passing variables", "");
  plan.user_setup.missing(what, "it may be a secret",
                          R"(name it under "env.pass" or "secrets" in .devbox.json)");
}

}  // namespace devbox::sandbox
