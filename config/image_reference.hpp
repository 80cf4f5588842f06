#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace devbox::config {

/// `text` with the registry and the tag that Docker takes for granted: "node" is
/// "docker.io/library/node:latest". A digest replaces the tag. Nothing if it is no reference.
std::optional<std::string> full_image_reference(std::string_view text);

}  // namespace devbox::config
