#pragma once

#include "config/load/loader.hpp"

namespace devbox::config {
class ProjectFile;
}

namespace devbox::cli {

/// `config::load_settings` for a launch. On a terminal it shows what an untrusted project file
/// grants and asks; without one, or on a refusal, it throws.
config::Settings load_settings_asking(const config::Locations& locations,
                                      const config::Request& request);

/// Shows on stderr what `file` grants, asks unless `yes`, and records the trust if it is given.
bool offer_trust(config::ProjectFile& file, const config::Locations& locations, bool yes);

}  // namespace devbox::cli
