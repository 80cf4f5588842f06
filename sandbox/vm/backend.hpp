#pragma once

#include "sandbox/backend.hpp"

namespace devbox::sandbox::vm {

/// A QEMU microVM. It keeps what it boots in `cache`. Throws for a setting that a VM cannot keep.
std::unique_ptr<Backend> make_backend(const config::Settings& settings, sys::Path cache);

/// That `cache`, in devbox's state.
inline sys::Path cache_directory(const sys::Path& state) { return state / "vm"; }

}  // namespace devbox::sandbox::vm
