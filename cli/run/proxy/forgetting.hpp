#pragma once

namespace devbox::cli {

/// Erases the environment from this process, which has one thread. What the settings take from it
/// stays in the settings.
void forget_environment();

}  // namespace devbox::cli
