#pragma once

#include <string>
#include <string_view>

#include "sys/file.hpp"

/// The small files below /proc and /sys.
namespace devbox::sys {

/// The trimmed content, or nothing if it cannot be read.
std::string kernel_setting(const char* path);

/// False, with errno set, on failure.
bool try_kernel_setting(const Path& path, std::string_view value);
/// Throws on failure.
void set_kernel_setting(const Path& path, std::string_view value);

}  // namespace devbox::sys
