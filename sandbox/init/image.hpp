#pragma once

#include <string_view>

namespace devbox::sandbox::init {

/// Where the init lies inside every sandbox.
inline constexpr const char* path = "/run/devbox/init";

/// The executable built from main.cpp.
std::string_view image();
/// The same, linked statically. It is slower to start.
std::string_view static_image();

}  // namespace devbox::sandbox::init
