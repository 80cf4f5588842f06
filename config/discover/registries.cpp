#include "config/discover/registries.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "config/json.hpp"
#include "config/limits.hpp"
#include "config/policy/rule.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Strings = std::vector<std::string>;
using Text = std::string_view;

constexpr std::chrono::seconds answer_time{30};

Strings read_npm(const std::string& output) {
  Strings urls;
  const Document settings("npm's settings", output);
  for (const Json& setting : settings.root().items) {
    if (setting.name == "registry" || setting.name.ends_with(":registry"))
      urls.push_back(setting.text);
  }
  return urls;
}

Strings read_lines(const std::string& output) {
  const auto lines = sys::split(output, '\n');
  return {lines.begin(), lines.end()};
}

/// Each channel is listed once for each platform, and with a token as `/t/TOKEN/CHANNEL`.
Strings read_conda(const std::string& output) {
  Strings urls;
  const Document info("conda's settings", output);
  const Json* channels = info.root().find("channels");
  for (const Json& channel : channels != nullptr ? channels->items : std::vector<Json>()) {
    std::string url = channel.text.substr(0, channel.text.rfind('/'));
    if (const std::size_t token = url.find("/t/"); token != url.npos) {
      url.erase(token, url.find('/', token + 3) - token);
    }
    urls.push_back(std::move(url));
  }
  return urls;
}

struct Manager {
  Text name;
  Strings programs;  ///< The first that is installed is asked.
  Strings arguments;
  Strings (*read)(const std::string& output);
  Strings files;      ///< What the answer depends on, with these variables:
  Strings variables;  ///< Prefixes, in lower case.
};

Manager manager_named(Text name) {
  if (name == "npm") {
    return {
        name,
        {"npm", "pnpm"},
        {"config", "list", "--json"},
        read_npm,
        {"~/.npmrc", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "~/.config/pnpm/rc"},
        {"npm_config_registry=", "npm_config_userconfig=", "npm_config_globalconfig=",
         "npm_config_@"}};
  }
  if (name == "yarn") {
    return {name,
            {"yarn"},
            {"config", "get", "registry"},
            read_lines,
            {"~/.yarnrc", "~/.npmrc"},
            {"yarn_registry=", "npm_config_registry="}};
  }
  if (name == "apt") {
    return {name,
            {"apt-get"},
            {"indextargets", "--no-release-info", "--format", "$(REPO_URI)"},
            read_lines,
            {"/etc/apt/sources.list", "/etc/apt/sources.list.d"},
            {"apt_config="}};
  }
  return {name,
          {"micromamba", "mamba", "conda"},
          {"info", "--json"},
          read_conda,
          {"~/.condarc", "~/.mambarc", "~/.conda/.condarc", "~/.config/conda", "/etc/conda"},
          {"condarc=", "mambarc=", "conda_channel", "conda_default_channels=", "mamba_channel"}};
}

/// `url` less its credentials, if it is a plain HTTP URL that can stand in a rule.
std::optional<std::string> as_registry(Text url) {
  url = sys::trim(url);
  const std::size_t scheme = url.find("://");
  if (!url.starts_with("http") || scheme == Text::npos) return std::nullopt;
  std::string clean(url);
  const std::size_t at = url.substr(0, url.find('/', scheme + 3)).rfind('@');
  if (at != Text::npos) clean.erase(scheme + 3, at - scheme - 2);
  while (clean.ends_with('/')) clean.pop_back();
  if (clean.find_first_of("*\"\\?#{} ") != clean.npos || sys::printable(clean) != clean)
    return std::nullopt;
  Rule::parse(clean);
  return clean;
}

std::string stamp_of(const sys::Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) < 0) return {};
  std::string stamp = fmt::format("{} {} {}.{}\n", path.native(), status.st_size,
                                  status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  std::error_code error;
  if (!S_ISDIR(status.st_mode)) return stamp;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (!entry.is_directory(error)) stamp += stamp_of(entry);
  }
  return stamp;
}

/// Changes whenever the manager's answer might.
std::string fingerprint(const Manager& manager, const sys::Path& program,
                        const Locations& locations) {
  std::string state = stamp_of(program);
  for (const std::string& file : manager.files)
    state += stamp_of(expand_path(file, locations.home, "/"));
  for (const std::string& variable : sys::own_environment()) {
    const std::string lower = sys::lowercase(variable);
    if (std::ranges::none_of(manager.variables,
                             [&](Text prefix) { return lower.starts_with(prefix); }))
      continue;
    state += variable + "\n" + stamp_of(variable.substr(variable.find('=') + 1));
  }
  return sys::sha256_hex("1\n" + state);
}

/// Runs in `/`, so that no project's settings are read, and with no search path into a project.
Strings ask(const Manager& manager, const std::string& name, const sys::Path& program,
            const Locations& locations) {
  sys::Spawn request{program, manager.arguments, sys::own_environment()};
  request.arguments.insert(request.arguments.begin(), name);
  std::erase_if(request.environment, [](const std::string& variable) {
    constexpr std::array loaders = {"PATH=", "NODE_", "PYTHON", "LD_", "npm_config_local_prefix="};
    return std::ranges::any_of(loaders, [&](Text prefix) { return variable.starts_with(prefix); });
  });
  const auto node = sys::find_host_program("node", {&locations.project, 1});
  request.environment.push_back("PATH=" + (node ? node->parent_path().native() + ":" : "") +
                                "/usr/bin:/bin");
  request.environment.emplace_back("COREPACK_ENABLE_NETWORK=0");
  request.environment.emplace_back("npm_config_logs_max=0");
  request.environment.emplace_back("npm_config_update_notifier=false");
  const sys::Captured answer = sys::capture(std::move(request), answer_time, limits::config_bytes);
  Strings registries;
  // As Yarn 4 does, which has no such setting. That is an answer too, and worth keeping.
  if (answer.status != 0) return registries;
  for (const std::string& url : manager.read(answer.output)) {
    auto registry = as_registry(url);
    if (registry && std::ranges::count(registries, *registry) == 0)
      registries.push_back(std::move(*registry));
  }
  return registries;
}

Strings cached_answer(const Manager& manager, const std::string& name, const sys::Path& program,
                      const Locations& locations) {
  const sys::Path cache = locations.state / fmt::format("registries-{}", manager.name);
  const std::string mark = fingerprint(manager, program, locations);
  const auto known = sys::read_file(cache, limits::config_bytes, sys::Links::follow);
  if (Strings lines = read_lines(known.value_or("")); lines[0] == mark) {
    std::erase(lines, "");
    return {lines.begin() + 1, lines.end()};
  }
  Strings registries = ask(manager, name, program, locations);
  std::error_code absent;
  // Only a launch creates devbox's state: a dry run or a query does not.
  if (std::filesystem::exists(locations.state, absent)) {
    sys::replace_file(cache, fmt::format("{}\n{}\n", mark, fmt::join(registries, "\n")), 0600,
                      sys::Links::follow);
  }
  return registries;
}

}  // namespace

Strings find_registries(Text name, const Locations& locations) {
  const Manager manager = manager_named(name);
  for (const std::string& candidate : manager.programs) {
    const auto program = sys::find_host_program(candidate, {&locations.project, 1});
    if (!program) continue;
    try {
      return cached_answer(manager, candidate, *program, locations);
    } catch (const sys::Shortage&) {
      throw;
    } catch (const sys::Error&) {
      continue;  // A broken manager names no registry, so the preset has its default.
    }
  }
  return {};
}

}  // namespace devbox::config
