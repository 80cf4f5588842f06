#include "config/agents/setup.hpp"

#include <cstdlib>

namespace devbox::config {

sys::Path AgentSetup::host_path(const sys::Path& relative, const Locations& locations) const {
  const char* base = std::getenv(text_of(profile, "variable").c_str());
  if (const Json* moves = profile.find("moves"); moves && base != nullptr && *base == '/') {
    for (const Json& move : moves->items) {
      if (!sys::is_within("/" / relative, "/" / sys::Path(move.name))) continue;
      const sys::Path moved = sys::Path(base) / move.text / relative.lexically_relative(move.name);
      return expand_path(moved.native(), {}, {});
    }
  }
  return locations.real_home / relative;
}

}  // namespace devbox::config
