#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::config {

/// The part of another tool's settings that may go into a sandbox.
struct Excerpt {
  enum class Syntax {
    sections,  ///< INI and TOML: `[section]` and `key = value`.
    indented,  ///< YAML, and yarn's `key "value"`: indentation nests.
  };

  /// Keeps the settings that one of the space-separated globs in `keys` names, as `section.key` in
  /// lower case, with `-` for `_` and without quotes. Whatever it cannot read is left out.
  static Excerpt of(std::string_view settings, Syntax syntax, std::string_view keys);
  /// The value of one variable.
  static Excerpt of_value(std::string_view value);

  /// URLs have lost their user, password and query, and any part of the path that looks like a
  /// token. They stay, so that the tool fails there and does not turn to a public registry.
  std::string text;
  std::vector<std::string> urls;
};

}  // namespace devbox::config
