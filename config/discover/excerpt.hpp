#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/discover/key_patterns.hpp"

namespace devbox::config {

using Variables = std::map<std::string, std::string>;

/// What a tool inside holds in place of a registry's credential. It is the same for all, since the
/// proxy chooses the real one by the request's URL.
inline constexpr std::string_view registry_stand_in = "devbox-keeps-the-real-one-outside";

/// The part of another tool's settings that may go into a sandbox.
struct Excerpt {
  enum class Syntax {
    ini,  ///< `[section]` and `key = value`, as npm, pip and Go write them.
    toml,
    yaml,
    yarn,    ///< Yarn 1's `key "value"`.
    xml,     ///< Maven's: elements and their text.
    gradle,  ///< A script in Groovy or Kotlin. It is kept whole, but for its credentials.
  };

  /// One value of the original, or one item of a list. It may be secret.
  struct Setting {
    /// The same for a file's `registries.a.token` and a variable's `REGISTRIES_A_TOKEN`.
    std::string flat_key() const;
    /// What the tool does with the URLs in the value.
    enum class Use { none, downloads, registry };
    Use use_of_urls() const;

    std::vector<std::string> path;
    std::string value;
    std::size_t table;  ///< The same for the members of one table.
    Fate fate;
  };

  /// Keeps the values, and lists of values, that the `KeyPatterns` in `keys` name. No pattern keeps
  /// a table whole, since that can hold a token beside its URL. With `host`, a value's `${NAME}`
  /// is filled in from there.
  static Excerpt of(std::string_view settings, Syntax syntax, std::string_view keys,
                    const Variables* host = nullptr);
  /// The value of one variable.
  static Excerpt of_value(std::string_view value);

  /// Records a setting. Returns what stands for it inside, if anything does.
  std::optional<std::string> take(const KeyPatterns& key, std::string_view value,
                                  std::size_t table);
  /// For settings that do not parse: text that is neither TOML, YAML nor XML. The tool then fails
  /// as it does on the host, and does not turn to a public registry.
  void set_mistake(std::size_t line);

  /// URLs have lost their user, password and query, and any part of the path that looks like a
  /// token. They stay, so that the tool fails there and does not turn to a public registry.
  std::string text;
  std::vector<std::string> urls;
  /// Those of `urls` that had a user, each with its `USER:PASSWORD` as written.
  std::vector<std::pair<std::string, std::string>> url_users;
  std::vector<Setting> settings;
  /// The variables from which `text` takes a credential.
  std::vector<std::string> references;
  std::size_t mistaken_line = 0;  ///< From 1; 0 if the settings parse.
  std::size_t tables = 0;
  const Variables* host = nullptr;  ///< Only while it is being made.
};

}  // namespace devbox::config
