#pragma once

#include <string>

#include "config/agents/tree.hpp"

namespace devbox::config {

/// Reads TOML if `name` ends in ".toml", and otherwise JSON. Throws, with `name` and the line, for
/// text that is no table. With `only`, JSON loses the other members without their being parsed,
/// since an agent's state file grows with every project.
Json parse_settings(const std::string& name, std::string text, const KeySet* only = nullptr);

/// `root` in the syntax of `name`.
std::string write_settings(std::string_view name, const Json& root);

/// The part of `parse_settings` that needs toml++.
Json parse_toml(const std::string& name, std::string_view text);

}  // namespace devbox::config
