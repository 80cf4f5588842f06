#pragma once

#include "config/discover/excerpt.hpp"
#include "config/discover/key_patterns.hpp"

/// `Excerpt::of` for each syntax.
namespace devbox::config {

Excerpt ini_excerpt(std::string_view settings, const KeyPatterns& keys);
Excerpt yarn_excerpt(std::string_view settings, const KeyPatterns& keys);
Excerpt toml_excerpt(std::string_view settings, const KeyPatterns& keys);
Excerpt yaml_excerpt(std::string_view settings, const KeyPatterns& keys);

}  // namespace devbox::config
