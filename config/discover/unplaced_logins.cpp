#include "config/discover/unplaced_logins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

/// A tool whose logins go by a registry's name.
struct Tool {
  Text name;
  Text key_start;  ///< Around the name, in a flat key.
  Text key_end;
  Text project_files;
  Text fix;
};

constexpr std::array tools = {
    Tool{"cargo", "registries", "token", ".cargo/config.toml .cargo/config",
         "copy its \"index\" to ~/.cargo/config.toml"},
    Tool{"uv", "index", "password", "pyproject.toml uv.toml",
         "copy its [[index]] to ~/.config/uv/uv.toml"},
    Tool{"gradle", "", "password",
         "settings.gradle settings.gradle.kts build.gradle build.gradle.kts",
         "copy its repository, with its name, to ~/.gradle/init.gradle"},
    Tool{"mvn", "settingsserversserverid", "", "pom.xml",
         "copy its <repository> to a profile in ~/.m2/settings.xml"}};

/// The plain name of the registry that `setting` is a login for, or nothing.
std::string registry_of(const Excerpt::Setting& setting, const Tool& tool) {
  const std::string key = setting.flat_key();
  if (tool.key_end.empty()) return key == tool.key_start ? plain_key(setting.value) : "";
  const std::size_t fixed = tool.key_start.size() + tool.key_end.size();
  if (key.size() <= fixed || !key.starts_with(tool.key_start) || !key.ends_with(tool.key_end))
    return {};
  return key.substr(tool.key_start.size(), key.size() - fixed);
}

bool gives_url(const PackageSource& source, const std::string& registry) {
  return source.is_users && std::ranges::any_of(source.excerpt.settings, [&](const auto& setting) {
           const std::string value = plain_key(setting.value);
           return setting.flat_key() == "registries" + registry + "index" ||
                  value == "${" + registry + "password}" ||
                  (value == registry && setting.flat_key() != "settingsserversserverid");
         });
}

bool mentions(const sys::Path& file, const std::string& registry) try {
  const auto text = sys::read_file(file, limits::config_bytes, sys::Links::refuse);
  const std::string name = file.extension() == ".xml" ? "<id>" + registry + '<' : registry;
  return text && plain_key(*text).find(name) != Text::npos;
} catch (const sys::Error&) {
  return false;
}

}  // namespace

void report_unplaced_logins(const PackageSource& source, const std::vector<PackageSource>& sources,
                            const sys::Path& project, UserSetup& setup) {
  const auto* tool = std::ranges::find(tools, source.tool, &Tool::name);
  if (tool == tools.end() || !source.is_users) return;
  for (const Excerpt::Setting& setting : source.excerpt.settings) {
    const std::string registry = registry_of(setting, *tool);
    const auto places_it = [&](const PackageSource& other) {
      return other.tool == source.tool && gives_url(other, registry);
    };
    if (registry.empty() || std::ranges::any_of(sources, places_it)) continue;
    for (const Text file : sys::split(tool->project_files, ' ')) {
      if (!mentions(project / file, registry)) continue;
      setup.missing(fmt::format("the login for {} of {}", registry, source.name),
                    fmt::format("only the project's {} says where to send it", file),
                    std::string(tool->fix));
      break;
    }
  }
}

}  // namespace devbox::config
