#pragma once

#include <string_view>

namespace devbox::sandbox::vm {

/// The executable built from agent/.
std::string_view agent_image();

}  // namespace devbox::sandbox::vm
