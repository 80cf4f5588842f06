#pragma once

namespace devbox::runtime {

/// Erases the environment from this process, which has one thread. What the settings take from it
/// stays in the settings.
void scrub_environment();

}  // namespace devbox::runtime
