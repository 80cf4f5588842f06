#pragma once

#include "sandbox/containers/store.hpp"
#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Where `docker` finds no engine, and hears which flag gives it one.
inline constexpr const char* no_engine_socket = "/run/devbox/no-containers.sock";

/// With the feature: the engine's programs, settings and devices, and the variables of its clients.
/// Without: the way to the hint.
void add_containers(Layout& layout, const config::Settings& settings, const FileRequest& request);

/// Adds the engine's two directories on disk, which only a launch has.
void bind_store(FilePlan& plan, const containers::Store& store);

}  // namespace devbox::sandbox
