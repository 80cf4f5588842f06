#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"

namespace devbox::config {

/// `name` in lower case and without `-`, `_`, `.` and `/`, so that `ignoreScripts`,
/// `ignore-scripts` and `IGNORE_SCRIPTS` are one.
std::string plain_key(std::string_view name);

/// What becomes of a setting on its way into a sandbox. Of two patterns, the later one here wins.
enum class Fate {
  left_out,   ///< No pattern names it.
  kept,       ///< `key`
  stand_in,   ///< `=key`: a credential, which the tool must believe that it has.
  authority,  ///< `^key`: a CA, for the proxy to verify the registry with.
  ignored,    ///< `!key`, with all below it: a credential, or of no use inside.
};

/// Space-separated patterns, as they apply at one place in a tree of settings. A pattern has a glob
/// for each level, as in `source.*.registry`. The word `+` also keeps every switch and number.
class KeyPatterns {
 public:
  explicit KeyPatterns(std::string_view patterns);

  /// What applies to the member called `name`.
  KeyPatterns below(std::string_view name) const;
  /// Of a value here, by the patterns alone.
  Fate fate() const { return fate_; }
  /// Of this very value.
  Fate fate_of(std::string_view value) const;
  /// Whether members matter.
  bool has_members() const;
  /// The names that lead here, as written.
  const std::vector<std::string>& path() const { return path_; }

 private:
  struct Pattern {
    Fate fate;
    std::vector<Glob> levels;
  };

  KeyPatterns() = default;

  std::shared_ptr<const std::vector<Pattern>> patterns_;
  std::vector<const Pattern*> open_;  ///< Those that match so far and go on.
  std::vector<std::string> path_;
  Fate fate_ = Fate::left_out;
  bool keeps_switches_ = false;
};

}  // namespace devbox::config
