#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace devbox::config {

/// A JSON file of this folder, embedded at build time. It is parsed only when it is used.
struct Builtin {
  std::string_view kind;  ///< Its directory: "presets", "profiles" or "features".
  std::string_view name;
  std::string_view text;
};

std::span<const Builtin> builtins();

/// Null if there is none.
const Builtin* find_builtin(std::string_view kind, std::string_view name);

std::vector<std::string_view> builtin_names(std::string_view kind);

}  // namespace devbox::config
