#include "config/discover/package_settings.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "config/data/profiles.hpp"
#include "config/json.hpp"
#include "config/limits.hpp"
#include "config/policy/packages.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using sys::Path;
using Text = std::string_view;

Text text_of(const Json& entry, Text member) {
  const Json* json = entry.find(member);
  return json != nullptr ? Text(json->text) : "";
}

std::string keys_of(const Json& entry) {
  std::string keys;
  for (const Json& line : package_manager_table("keys").find(text_of(entry, "keys"))->items)
    (keys += line.text) += ' ';
  return keys;
}

Excerpt::Syntax syntax_of(const Json& entry) {
  const auto names = sys::split("ini toml yaml yarn xml gradle", ' ');
  return static_cast<Excerpt::Syntax>(std::ranges::find(names, text_of(entry, "syntax")) -
                                      names.begin());
}

class SourceReader {
 public:
  SourceReader(const Locations& locations, const Variables& host, std::span<const Path> writable)
      : locations_(locations), host_(host), writable_(writable) {}

  void read(const Json& entry) {
    const Text file = text_of(entry, "file");
    if (file.empty()) return read_variables(entry);
    if (!file.starts_with('~')) return read_file(entry, file, {});
    const Path target = file.substr(2);
    const Path source = source_of(entry, target);
    if (target.extension() != ".d") read_file(entry, source, target);
    for (const Path& script :
         target.extension() == ".d" ? sys::children_of(source) : std::vector<Path>()) {
      if (script.extension() == ".gradle" || script.extension() == ".kts")
        read_file(entry, script, target / script.filename());
    }
    if (entry.find("above") == nullptr) return;
    const Path& home = locations_.real_home;
    for (Path at = locations_.project.parent_path(); at != home && sys::is_within(at, home);
         at = at.parent_path()) {
      // It may be another sandbox's project.
      if (sys::is_present(at / target))
        read_file(entry, at / target, at.lexically_relative(home) / target, false);
    }
  }

  std::vector<PackageSource> sources;

 private:
  Path path_in(Text names) const {
    for (const Text name : sys::split(names, ' ')) {
      const auto found = host_.find(std::string(name));
      if (found != host_.end() && found->second.starts_with('/')) return found->second;
    }
    return {};
  }

  Path source_of(const Json& entry, const Path& target) const {
    if (Path moved = path_in(text_of(entry, "moved_by")); !moved.empty()) return moved;
    if (const Path directory = path_in(text_of(entry, "directory")); !directory.empty())
      return directory / target.filename();
    if (*target.begin() != ".config") return locations_.home / target;
    return locations_.user_config.parent_path().parent_path() /
           target.lexically_relative(".config");
  }

  static PackageSource source_for(const Json& entry) {
    return {std::string(text_of(entry, "family")), std::string(text_of(entry, "tool"))};
  }

  void read_file(const Json& entry, const Path& file, const Path& target, bool is_users = true) {
    const std::string content = read_users_file(file, writable_, is_users);
    if (content.empty() && (target.empty() || text_of(entry, "keys") == "credentials")) return;
    PackageSource& source = sources.emplace_back(source_for(entry));
    source.target = target;
    source.syntax = syntax_of(entry);
    if (content.empty()) return;
    source.name = display_path(file, locations_);
    source.file = file;
    source.is_users = is_users;
    source.excerpt =
        Excerpt::of(content, source.syntax, keys_of(entry), is_users ? &host_ : nullptr);
  }

  void read_variables(const Json& entry) {
    const Text prefix = text_of(entry, "variables");
    std::optional<KeyPatterns> keys;
    for (const auto& [name, value] : host_) {
      if (!sys::equals_ignoring_case(Text(name).substr(0, prefix.size()), prefix)) continue;
      if (!keys) {
        keys.emplace(keys_of(entry));
        sources.emplace_back(source_for(entry)).name =
            "the variables " + name.substr(0, prefix.size()) + '*';
      }
      PackageSource& source = sources.back();
      const auto kept = source.excerpt.take(keys->below(name.substr(prefix.size())), value, 0);
      if (kept) source.variables[name] = *kept;
    }
  }

  const Locations& locations_;
  const Variables& host_;
  std::span<const Path> writable_;
};

}  // namespace

std::string read_users_file(const Path& file, std::span<const Path> writable, bool& is_users) {
  if (::access(file.c_str(), R_OK) != 0) return {};
  const sys::ResolvedPath route = sys::ResolvedPath::of(file);
  if (!S_ISREG(route.mode) || route.has_link_in(writable)) return {};
  if (sys::is_within_any(route.end, writable)) is_users = false;
  return sys::read_file(route.end, limits::config_bytes, sys::Links::refuse).value_or("");
}

std::vector<PackageSource> read_package_sources(const Locations& locations, const Variables& host,
                                                std::span<const Path> writable, Text family) {
  SourceReader reader(locations, host, writable);
  for (const Json& entry : package_manager_table("sources").items) {
    if (family.empty() || family == text_of(entry, "family")) reader.read(entry);
  }
  return std::move(reader.sources);
}

std::vector<std::string> mirrors_in(const std::vector<PackageSource>& sources, Text family) {
  std::vector<std::string> roots;
  for (const PackageSource& source : sources) {
    if (source.family != family || !source.is_users) continue;
    for (const std::string& url : source.excerpt.urls) {
      const bool plain = url.find_first_of("*\\{}$\"") == url.npos && sys::printable(url) == url;
      std::string root = registry_root(url);
      if (plain && std::ranges::count(roots, root) == 0) roots.push_back(std::move(root));
    }
  }
  return roots;
}

std::vector<PackageSource> own_package_sources(Text family, const Locations& locations) {
  Variables host;
  for (const std::string& entry : sys::own_environment()) {
    host.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  return read_package_sources(locations, host, {&locations.project, 1}, family);
}

std::vector<std::string> find_mirrors(Text family, const Locations& locations) {
  return mirrors_in(own_package_sources(family, locations), family);
}

std::vector<std::string> project_registries(Text family, const Locations& locations) {
  std::vector<std::string> urls;
  for (const Json& entry : package_manager_table("in_project").items) {
    if (text_of(entry, "family") != family) continue;
    bool is_users = false;
    std::string content;
    try {
      content = read_users_file(locations.project / text_of(entry, "file"), {&locations.project, 1},
                                is_users);
    } catch (const sys::Error&) {
      // Such as one that is too large. Its registries' files are then refused.
      continue;
    }
    if (content.empty()) continue;
    std::ranges::move(Excerpt::of(content, syntax_of(entry), text_of(entry, "keys")).urls,
                      std::back_inserter(urls));
  }
  return urls;
}

}  // namespace devbox::config
