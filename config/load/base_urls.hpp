#pragma once

#include <vector>

#include "config/json.hpp"
#include "config/policy/settings.hpp"

namespace devbox::config {

/// A layer for each of `profile`'s `base_urls` variables that the host sets. It passes the variable
/// in, allows its URL, and binds there the credentials that `settings` has for the usual host.
/// Without it the agent would send the code and a gateway's key to the vendor instead.
std::vector<Document> base_url_layers(const Document& profile, const Settings& settings);

/// Tells of a base URL on the host's loopback that the sandbox cannot reach.
void note_closed_base_urls(Settings& settings);

}  // namespace devbox::config
