#include "runtime/proxy/scrub.hpp"

#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "config/policy/settings.hpp"
#include "sys/wiping.hpp"

// A sanitizer brings its own. The library's `new` takes from malloc.
#ifndef DEVBOX_SANITIZED
// NOLINTNEXTLINE(misc-new-delete-overloads,cert-dcl54-cpp)
void operator delete(void* block) noexcept {
  if (block != nullptr && devbox::sys::wipes_freed_memory.load(std::memory_order_relaxed)) {
    // The kernel takes no variable over 128 KiB, and a larger block may be mostly untouched.
    if (const std::size_t size = ::malloc_usable_size(block); size <= 256 << 10)
      ::explicit_bzero(block, size);
  }
  std::free(block);
}

// NOLINTNEXTLINE(misc-new-delete-overloads,cert-dcl54-cpp)
void operator delete(void* block, std::size_t) noexcept { ::operator delete(block); }
#endif

namespace devbox::runtime {

void scrub_environment() {
  for (char** entry = environ; *entry != nullptr; ++entry)
    ::explicit_bzero(*entry, std::strlen(*entry));
  *environ = nullptr;
  // The loader has saved registers on the stack, with the last bytes that were copied in them.
  std::array<char, 256 << 10> earlier_frames;
  ::explicit_bzero(earlier_frames.data(), earlier_frames.size());
}

void scrub_found_secrets(const config::Settings& settings) {
  for (const config::Secret& secret : settings.secrets)
    ::explicit_bzero(const_cast<char*>(secret.found_value.data()), secret.found_value.size());
}

}  // namespace devbox::runtime
