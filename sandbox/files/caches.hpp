#pragma once

#include <array>

namespace devbox::sandbox {

/// Below a private home: what the tools can download again.
inline constexpr std::array cache_directories = {".cache",
                                                 ".npm",
                                                 ".cargo/registry",
                                                 ".cargo/git",
                                                 "go/pkg/mod",
                                                 "go/pkg/sumdb",
                                                 ".m2/repository",
                                                 ".m2/wrapper",
                                                 ".gradle/caches",
                                                 ".gradle/wrapper",
                                                 ".bun/install/cache",
                                                 ".yarn/berry/cache",
                                                 ".local/share/pnpm/store"};

}  // namespace devbox::sandbox
