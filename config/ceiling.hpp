#pragma once

#include <string>
#include <string_view>

#include "config/network_settings.hpp"
#include "sys/file.hpp"

/// An organisation's `max_mode` that leaves no way out is named in the mode's source. That text
/// comes with every verdict, so a hint can tell that no flag or rule of the user's will help.
namespace devbox::config {

/// The words for a mode's source that name the ceiling `highest`, which `file` sets.
std::string ceiling_source(Mode highest, const sys::Path& file);

/// The ceiling that `mode_source` names, or `Mode::all`.
Mode ceiling_in(std::string_view mode_source);

}  // namespace devbox::config
