#include "sandbox/files/environment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/policy/capture.hpp"
#include "netfw/plan.hpp"
#include "sandbox/files/system.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::sandbox {
namespace {

constexpr std::string_view always_passed =
    "PATH USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE "
    "LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER "
    "LC_TELEPHONE LC_TIME LOCALE_ARCHIVE TZ TERM TERM_PROGRAM TERM_PROGRAM_VERSION COLORTERM "
    "COLORFGBG NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE LS_COLORS COLUMNS LINES EDITOR VISUAL "
    "PAGER LESS CI GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL "
    "JAVA_HOME GOROOT VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION RUSTUP_TOOLCHAIN";

bool matches(std::string_view pattern, std::string_view name) {
  if (!pattern.ends_with('*')) return pattern == name;
  return name.starts_with(pattern.substr(0, pattern.size() - 1));
}

void add_proxy_variables(Environment& environment, const config::Settings& settings) {
  // The listener's own address is quicker, but a guest or a container has a loopback of its own.
  const bool is_near =
      settings.backend != config::Backend::vm && !settings.has_feature("containers");
  const std::string proxy =
      is_near ? fmt::format("http://{}:{}", netfw::listener_address, netfw::listener_port)
              : fmt::format("http://{}:{}", config::capture::gateway, config::capture::proxy_port);
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}) {
    environment[name] = proxy;
  }
}

}  // namespace

Environment host_environment() {
  Environment environment;
  for (const std::string& entry : sys::own_environment()) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string::npos) continue;
    environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return environment;
}

Environment plan_environment(const config::Settings& settings, const config::Locations& locations,
                             const FileRequest& request) {
  Environment environment{{"PATH", "/usr/local/bin:/usr/bin:/bin"}};
  const auto harmless = sys::split(always_passed, ' ');
  const auto& pass = settings.env.pass;
  for (const auto& variable : request.host) {
    const auto names_it = [&](std::string_view pattern) {
      return matches(pattern, variable.first);
    };
    const bool passed = std::any_of(pass.begin(), pass.end(), names_it) ||
                        (std::any_of(harmless.begin(), harmless.end(), names_it) &&
                         !workspace::has_url_credentials(variable.second));
    if (passed && std::none_of(request.withheld.begin(), request.withheld.end(), names_it)) {
      environment[variable.first] = variable.second;
    }
  }
  environment["HOME"] = locations.home;
  environment["PWD"] = request.directory;
  environment["XDG_RUNTIME_DIR"] = runtime_directory();
  if (settings.network.has_egress()) add_proxy_variables(environment, settings);
  for (const auto& [name, value] : request.variables) environment[name] = value;
  for (const auto& [name, value] : settings.env.set) environment[name] = value;

  std::string front;
  for (const sys::Path& directory : settings.env.path) front += directory.native() + ':';
  environment["PATH"].insert(0, front);
  environment["DEVBOX_SANDBOX"] = locations.project;
  return environment;
}

}  // namespace devbox::sandbox
