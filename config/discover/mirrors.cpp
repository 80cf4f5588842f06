#include "config/discover/mirrors.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using sys::Path;
using Text = std::string_view;
using enum Excerpt::Syntax;

// Beside the registries come the settings that make an install safer or shape the lock file.
constexpr Text npm_keys =
    "registry @*:registry ignore-scripts min-release-age minimum-release-age save-exact "
    "save-prefix legacy-peer-deps engine-strict fund audit";
constexpr Text yarn_keys = "registry @*:registry ignore-scripts";
constexpr Text berry_keys =
    "npmregistryserver npmscopes.*.npmregistryserver enablescripts npmminimalagegate";
constexpr Text bun_keys =
    "install.registry install.registry.url install.scopes.* install.scopes.*.url install.exact "
    "install.minimumreleaseage";
constexpr Text pip_keys =
    "*.index-url *.extra-index-url *.trusted-host *.require-virtualenv *.only-binary";
constexpr Text uv_keys =
    "index.url index.name index.default index.explicit index-url extra-index-url pip.index-url "
    "pip.extra-index-url index-strategy exclude-newer no-build";
constexpr Text cargo_keys =
    "source.*.replace-with source.*.registry registries.*.index registries.crates-io.protocol "
    "registry.default";
constexpr Text go_keys = "goproxy goprivate gonoproxy gonosumdb gosumdb gotoolchain";

constexpr std::array<std::pair<Text, Text>, 4> variable_names = {{
    {"npm",
     "npm_config_registry NPM_CONFIG_REGISTRY npm_config_ignore_scripts "
     "NPM_CONFIG_IGNORE_SCRIPTS YARN_NPM_REGISTRY_SERVER BUN_CONFIG_REGISTRY "
     "COREPACK_NPM_REGISTRY"},
    {"pypi",
     "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST UV_DEFAULT_INDEX UV_INDEX "
     "UV_INDEX_URL UV_EXTRA_INDEX_URL"},
    {"crates", "CARGO_REGISTRY_DEFAULT"},
    {"go", "GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB"},
}};

/// A registry's files lie beside its index, in most servers for Python and Rust.
std::string root_of(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  for (const Text index : {"/simple", "/+simple", "/index"}) {
    if (url.ends_with(index) && !url.ends_with(":/" + std::string(index))) {
      url.resize(url.size() - index.size());
    }
  }
  return url;
}

/// Nothing for a file that a sandbox could have written.
std::string read_own(const Path& path, const Locations& locations) {
  std::error_code error;
  if (::access(path.c_str(), R_OK) != 0 || !std::filesystem::is_regular_file(path, error))
    return {};
  const Path real = std::filesystem::canonical(path, error);
  if (error || sys::is_within(real, locations.project) || sys::is_within(path, locations.project)) {
    return {};
  }
  return sys::read_file(real, limits::config_bytes, sys::Links::refuse).value_or("");
}

}  // namespace

std::vector<RegistryFile> registry_files(const Locations& locations, const Variables& host) {
  const auto moved = [&](const char* variable, const Path& usual) {
    const auto found = host.find(variable);
    return found != host.end() && found->second.starts_with('/') ? Path(found->second) : usual;
  };
  const Path& home = locations.home;
  const Path settings = locations.user_config.parent_path().parent_path();
  const Path npmrc =
      moved("npm_config_userconfig", moved("NPM_CONFIG_USERCONFIG", home / ".npmrc"));
  const Path cargo = moved("CARGO_HOME", home / ".cargo");
  return {
      {"npm", npmrc, ".npmrc", ini, npm_keys},
      {"npm", settings / "pnpm/rc", ".config/pnpm/rc", ini, npm_keys},
      {"npm", home / ".yarnrc", ".yarnrc", yarn, yarn_keys},
      {"npm", home / ".yarnrc.yml", ".yarnrc.yml", yaml, berry_keys},
      {"npm", home / ".bunfig.toml", ".bunfig.toml", toml, bun_keys},
      {"pypi", home / ".pip/pip.conf", ".pip/pip.conf", ini, pip_keys},
      {"pypi", moved("PIP_CONFIG_FILE", settings / "pip/pip.conf"), ".config/pip/pip.conf", ini,
       pip_keys},
      {"pypi", moved("UV_CONFIG_FILE", settings / "uv/uv.toml"), ".config/uv/uv.toml", toml,
       uv_keys},
      {"crates", cargo / "config.toml", ".cargo/config.toml", toml, cargo_keys},
      {"go", moved("GOENV", settings / "go/env"), ".config/go/env", ini, go_keys},
      {"npm", "/etc/npmrc", {}, ini, npm_keys},
      {"npm", "/usr/etc/npmrc", {}, ini, npm_keys},
      {"npm", "/usr/local/etc/npmrc", {}, ini, npm_keys},
      {"pypi", "/etc/pip.conf", {}, ini, pip_keys},
      {"pypi", "/etc/uv/uv.toml", {}, toml, uv_keys},
  };
}

std::map<std::string, Excerpt> registry_variables(const Variables& host, Text family) {
  std::map<std::string, Excerpt> found;
  for (const auto& [owner, names] : variable_names) {
    if (!family.empty() && family != owner) continue;
    const auto known = sys::split(names, ' ');
    for (const auto& [name, value] : host) {
      const bool cargo = name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX");
      if ((cargo && owner == "crates") || std::count(known.begin(), known.end(), name) > 0) {
        found.emplace(name, Excerpt::of_value(value));
      }
    }
  }
  return found;
}

std::vector<std::string> find_mirrors(Text family, const Locations& locations) {
  Variables host;
  for (const std::string& entry : sys::own_environment()) {
    host.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  std::vector<std::string> roots;
  const auto add = [&](const Excerpt& excerpt) {
    for (const std::string& url : excerpt.urls) {
      const bool plain = url.find_first_of("*\\{}$") == url.npos && sys::printable(url) == url;
      std::string root = root_of(url);
      if (plain && std::count(roots.begin(), roots.end(), root) == 0)
        roots.push_back(std::move(root));
    }
  };
  for (const RegistryFile& file : registry_files(locations, host)) {
    if (file.family == family)
      add(Excerpt::of(read_own(file.source, locations), file.syntax, file.keys));
  }
  for (const auto& [name, excerpt] : registry_variables(host, family)) add(excerpt);
  return roots;
}

}  // namespace devbox::config
