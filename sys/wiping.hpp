#pragma once

#include <atomic>

namespace devbox::sys {

/// Set from the first copy of the environment until the proxy is forked, so that the proxy finds no
/// such copy in its heap. runtime/proxy/scrub.cpp does the wiping.
inline std::atomic<bool> wipes_freed_memory = false;

}  // namespace devbox::sys
