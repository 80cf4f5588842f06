#include "config/ceiling.hpp"

#include <fmt/core.h>

namespace devbox::config {

std::string ceiling_source(Mode highest, const sys::Path& file) {
  return fmt::format("max_mode {} in {}", name(highest), file.native());
}

Mode ceiling_in(std::string_view mode_source) {
  for (const Mode mode : {Mode::deny, Mode::loopback}) {
    if (mode_source.find(ceiling_source(mode, {})) != std::string_view::npos) return mode;
  }
  return Mode::all;
}

}  // namespace devbox::config
