#pragma once

#include <array>

namespace devbox::sandbox {

/// Below a private home: what the tools can download again.
inline constexpr std::array cache_directories = {
    ".cache",          ".npm/_cacache",      ".npm/_logs",        ".npm/_npx",
    ".cargo/registry", ".bun/install/cache", ".yarn/berry/cache", ".local/share/pnpm/store",
    "go/pkg/mod"};

}  // namespace devbox::sandbox
