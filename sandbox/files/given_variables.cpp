#include "sandbox/files/given_variables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/agents/script_words.hpp"
#include "config/tokens.hpp"
#include "sandbox/files/named_files.hpp"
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
    "MAKE_ DEVBOX_ VSCODE_ ELECTRON_ npm_ NPM_CONFIG_ DIRENV_ MISE_ CONDA_ PS1 PROMPT";
/// What a build goes by. These count as given to every command.
constexpr Text build_variables =
    "NODE_ENV NODE_OPTIONS RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUST_LOG CC CXX CFLAGS CXXFLAGS "
    "CPPFLAGS LDFLAGS CMAKE_GENERATOR CMAKE_BUILD_PARALLEL_LEVEL MAVEN_OPTS MAVEN_ARGS GRADLE_OPTS "
    "PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONWARNINGS PYTHONSAFEPATH";

bool is_masked(workspace::Secret format, const std::string& name, const std::string& value) {
  const auto stand_in = [](Text) { return std::string("x"); };
  return !workspace::mask(format, name + "=\"" + value + "\"\n", {stand_in}).keys.empty();
}

/// A script may have read it from a masked `.env`, so that file's standard holds. A word, flags and
/// paths pass too, under a name that is no credential's.
bool is_plain(const std::string& name, const std::string& value) {
  if (config::stays_outside(name) || value.find_first_of("\"\n") != Text::npos) return false;
  if (!is_masked(workspace::Secret::dotenv, name, value)) return true;
  const bool is_readable =
      value.starts_with("--") || value.starts_with('/') || value.starts_with("./") ||
      value.find_first_not_of("abcdefghijklmnopqrstuvwxyz*:,./_-") == Text::npos;
  return is_readable && !is_masked(workspace::Secret::settings, name, value);
}

/// Why a build variable cannot pass, if it cannot. A tool would fail on a path that is not there.
std::optional<config::Obstacle> objection_to(const Layout& layout, const std::string& name,
                                             const std::string& value) {
  const auto sets_secret = [](Text flag) {
    std::string key(flag.substr(0, flag.find('=')));
    std::ranges::replace_if(key, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return config::stays_outside(key);
  };
  if (std::ranges::any_of(sys::split(value, ' '), sets_secret) ||
      config::setting_holds_token(value) || sys::lowercase(value).find("proxy") != Text::npos) {
    return config::Obstacle{"it may hold a secret or a proxy", "run with --env " + name};
  }
  for (const Text run : config::path_like_runs(value)) {
    const sys::Path path =
        run.substr(run.starts_with('-') ? std::min<std::size_t>(2, run.size()) : 0);
    if (path.is_absolute() && sys::is_present(path) &&
        !layout.shows(sys::ResolvedPath::of(path).end)) {
      return config::Obstacle{"it names a path outside the project", grant_line(layout, path)};
    }
  }
  return std::nullopt;
}

void add_build_variables(Layout& layout, const config::Settings& settings,
                         const Environment& host) {
  FilePlan& plan = layout.plan();
  for (const Text known : sys::split(build_variables, ' ')) {
    const auto found = host.find(std::string(known));
    if (found == host.end() || plan.environment.contains(found->first)) continue;
    const auto& [name, value] = *found;
    if (!settings.env.may_pass) {
      plan.user_setup.missing('$' + name, "your organisation forbids passing variables", "");
    } else if (const auto obstacle = objection_to(layout, name, value)) {
      plan.user_setup.missing('$' + name, obstacle->why, obstacle->fix);
    } else {
      plan.environment.insert(*found);
      plan.user_setup.carried('$' + name);
    }
  }
}

}  // namespace

void add_given_variables(Layout& layout, const config::Settings& settings,
                         const FileRequest& request) {
  add_build_variables(layout, settings, request.host);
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
        std::ranges::count(sys::split(build_variables, ' '), name) > 0 ||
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
