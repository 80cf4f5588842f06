#pragma once

#include <array>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

inline constexpr std::array system_directories = {"/usr", "/etc",       "/bin",      "/sbin",
                                                  "/lib", "/lib32",     "/lib64",    "/libx32",
                                                  "/opt", "/nix/store", "/gnu/store"};
inline constexpr const char* plain_name_services =
    "passwd: files\ngroup: files\nhosts: files dns\n";

/// The user's lines for /etc/passwd and /etc/group.
std::string own_account(const sys::Path& home);
std::string own_group();

/// The host's system directories, read-only, and the sandbox's own /proc, /dev, /tmp and /run.
void add_system(Layout& layout);

/// Replaces those files of /etc that would not work inside. Comes after everything that is bound.
void adapt_etc(Layout& layout);

/// The private `XDG_RUNTIME_DIR`.
sys::Path runtime_directory();

}  // namespace devbox::sandbox
