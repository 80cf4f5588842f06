#include "sandbox/files/tool_settings.hpp"

#include "config/discover/excerpt.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {

void censor_settings(Layout& layout, const sys::Path& file) {
  const std::string settings = read_dotfile(layout, file);
  if (settings.empty() || !layout.shows(file) || sys::is_within_any(file, layout.plan().writable))
    return;
  std::string kept;
  for (const std::string_view line : sys::split(settings, '\n')) {
    const std::string key = sys::lowercase(sys::trim(line.substr(0, line.find('='))));
    const bool secret = key.find("_auth") != key.npos || key.find("_password") != key.npos ||
                        key == "key" || key == "otp";
    kept += (secret ? "" : config::Excerpt::of_value(line).text) + '\n';
  }
  kept.pop_back();
  if (kept != settings) layout.provide(file, kept);
}

}  // namespace devbox::sandbox
