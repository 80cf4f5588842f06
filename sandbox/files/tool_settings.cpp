#include "sandbox/files/tool_settings.hpp"

#include <algorithm>

#include "config/discover/mirrors.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using config::Excerpt;
using sys::Path;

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

}  // namespace devbox::sandbox
