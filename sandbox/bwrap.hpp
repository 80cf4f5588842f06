#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox/files/mount.hpp"

namespace devbox::sandbox {

/// bwrap's descriptors: the standard three, the init's socket, then one for each content.
inline constexpr int first_content_descriptor = 4;

struct BwrapCall {
  /// With the program's name first. They hold no variable and none of the command's words.
  std::vector<std::string> arguments;
  /// What the descriptors that the arguments name must hold. Views into the mounts.
  std::vector<std::string_view> contents;
};

/// Builds `mounts` and starts the init there as `user`. Uses only what bwrap 0.6 knows.
BwrapCall bwrap_call(std::span<const Mount> mounts, uid_t user, gid_t group);

}  // namespace devbox::sandbox
