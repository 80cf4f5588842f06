#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::config {

/// The part of another tool's settings that may go into a sandbox.
struct Excerpt {
  enum class Syntax {
    ini,  ///< `[section]` and `key = value`, as npm, pip and Go write them.
    toml,
    yaml,
    yarn,  ///< Yarn 1's `key "value"`.
  };

  /// Keeps the values, and lists of values, that one of the space-separated patterns in `keys`
  /// names. A pattern has a glob for each level, as in `source.*.registry`, in lower case and with
  /// `-` for `_`. No pattern keeps a table whole, since that can hold a token beside its URL.
  static Excerpt of(std::string_view settings, Syntax syntax, std::string_view keys);
  /// The value of one variable.
  static Excerpt of_value(std::string_view value);
  /// For settings that do not parse: text that is neither TOML nor YAML. The tool then fails as it
  /// does on the host, and does not turn to a public registry.
  static Excerpt of_mistake(std::size_t line);

  /// `value` without credentials. Its URLs join `urls`.
  std::string take(std::string_view value);

  /// URLs have lost their user, password and query, and any part of the path that looks like a
  /// token. They stay, so that the tool fails there and does not turn to a public registry.
  std::string text;
  std::vector<std::string> urls;
  std::size_t mistaken_line = 0;  ///< From 1; 0 if the settings parse.
};

}  // namespace devbox::config
