#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The public registries of data/files/package_managers.json. A family is a preset's name.
namespace devbox::config {

/// Each as `INDEX-URL[ FILES-URL]`.
std::vector<std::string> public_registries(std::string_view family);

/// Their hosts, and the others that the family's tools use.
std::vector<std::string> public_hosts(std::string_view family);

/// The family of which `host` serves a public registry. Empty if there is none.
std::string_view public_family_of(std::string_view host);

}  // namespace devbox::config
