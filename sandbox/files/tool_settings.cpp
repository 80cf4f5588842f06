#include "sandbox/files/tool_settings.hpp"

#include <algorithm>

#include "config/discover/mirrors.hpp"
#include "config/json.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using config::Excerpt;
using config::Json;
using sys::Path;

/// Reduces `object` to the members that one of `paths` names, after `prefix` and with dots.
void keep_members(Json& object, const std::string& prefix,
                  const std::vector<std::string_view>& paths) {
  const auto is_kept = [&](const Json& member) {
    return std::count(paths.begin(), paths.end(), prefix + member.name) > 0;
  };
  for (Json& member : object.items) {
    if (!is_kept(member)) keep_members(member, prefix + member.name + '.', paths);
  }
  std::erase_if(object.items, [&](const Json& member) {
    return !is_kept(member) && (member.kind != Json::Kind::object || member.items.empty());
  });
}

std::string json_excerpt(const Path& file, const std::string& text, std::string_view keys) {
  Json root = config::Document(file, text).root();
  keep_members(root, "", sys::split(keys, ' '));
  return root.items.empty() ? "" : root.dump() + '\n';
}

/// The lines of an npmrc that take a token from a variable. That is empty inside, since yarn stops
/// at a missing one, until a secret of its name puts a stand-in there.
std::string token_references(std::string_view npmrc, Environment& inside) {
  std::string kept;
  for (const std::string_view line : sys::split(npmrc, '\n')) {
    const auto sides = sys::split(sys::trim(line), '=');
    if (sides.size() != 2 || !sys::trim(sides[0]).ends_with(":_authToken")) continue;
    const std::string_view value = sys::trim(sides[1]);
    if (value.size() < 5 || !value.starts_with("${") || value.find('}') != value.size() - 1)
      continue;
    inside.emplace(value.substr(2, value.size() - (value.ends_with("?}") ? 4 : 3)), "");
    (kept += sys::trim(line)) += '\n';
  }
  return kept;
}

std::string toml_preferences(const Path& file, std::string_view settings, std::string_view keys) {
  Excerpt excerpt = Excerpt::of(settings, Excerpt::Syntax::toml, keys);
  if (excerpt.mistaken_line == 0) return std::move(excerpt.text);
  throw sys::Error(file.native() + ':' + std::to_string(excerpt.mistaken_line) +
                   ": this is not TOML");
}

}  // namespace

void add_registry_settings(Layout& layout, const Environment& host) {
  for (const config::RegistryFile& file : config::registry_files(layout.locations(), host)) {
    if (file.target.empty()) {
      censor_settings(layout, file.source);
      continue;
    }
    const std::string settings = read_dotfile(layout, file.source);
    std::string text = settings.empty() ? "" : Excerpt::of(settings, file.syntax, file.keys).text;
    if (file.target == ".npmrc") text += token_references(settings, layout.plan().environment);
    // pnpm cannot link from the home to the project, and would put its store in the project.
    if (file.target == ".config/pnpm/rc") text += "store-dir=~/.local/share/pnpm/store\n";
    layout.provide_head(file.target, text);
  }
  for (const auto& [name, excerpt] : config::registry_variables(host, {})) {
    layout.plan().environment.emplace(name, excerpt.text);
  }
}

void censor_settings(Layout& layout, const Path& file) {
  const std::string settings = read_dotfile(layout, file);
  if (settings.empty() || !layout.shows(file) || sys::is_within_any(file, layout.plan().writable))
    return;
  std::string kept;
  for (const std::string_view line : sys::split(settings, '\n')) {
    const std::string key = sys::lowercase(sys::trim(line.substr(0, line.find('='))));
    const bool secret = key.find("_auth") != key.npos || key.find("_password") != key.npos ||
                        key == "key" || key == "otp";
    kept += (secret ? "" : Excerpt::of_value(line).text) + '\n';
  }
  kept.pop_back();
  if (kept != settings) layout.provide(file, kept);
}

void seed_preferences(Layout& layout, const config::ProfileSettings& profile) {
  for (const auto& [relative, keys] : profile.preferences) {
    const Path file = layout.locations().home / relative;
    const std::string settings = read_dotfile(layout, file);
    if (sys::trim(settings).empty()) continue;
    try {
      std::string text = relative.ends_with(".toml") ? toml_preferences(file, settings, keys)
                                                     : json_excerpt(file, settings, keys);
      if (text.empty()) continue;
      layout.plan().home_entries.push_back({HomeEntry::Kind::seed, relative, std::move(text)});
    } catch (const sys::Error& error) {
      layout.plan().notices.push_back(std::string("left out: ") + error.what());
    }
  }
}

}  // namespace devbox::sandbox
