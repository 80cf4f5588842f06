#pragma once

#include "config/discover/excerpt.hpp"

/// `Excerpt::of` for each syntax.
namespace devbox::config {

void read_ini(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt);
void read_yarn(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt);
void read_toml(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt);
void read_yaml(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt);
void read_xml(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt);
void read_gradle(std::string_view script, Excerpt& excerpt);

/// Whether `text` has a long word that people do not make up.
bool has_token_word(std::string_view text);

}  // namespace devbox::config
