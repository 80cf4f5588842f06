#pragma once

namespace devbox::config {
struct Settings;
}

namespace devbox::runtime {

/// Erases the environment from this process, which has one thread. What the settings take from it
/// stays in the settings.
void scrub_environment();

/// Erases the tokens that were found in an agent's settings, in a child that never reads them.
void scrub_found_secrets(const config::Settings& settings);

}  // namespace devbox::runtime
