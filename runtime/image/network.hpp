#pragma once

#include <string>

#include "config/policy/network_settings.hpp"
#include "sandbox/image/download.hpp"

namespace devbox::runtime::image {

/// Runs `fetch` in a child whose network has no way out but a `Gateway`, since the registry of
/// `reference` chooses where its redirects lead. It forks, so it comes before any thread.
void run_behind_gateway(const config::NetworkSettings& network, const std::string& reference,
                        const sandbox::image::Fetch& fetch);

}  // namespace devbox::runtime::image
