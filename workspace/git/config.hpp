#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// git's files as data. Loading libgit2 takes longer than a launch, and running git in a hostile
/// repository runs what the repository names.
namespace devbox::workspace::git {

/// One setting of a file in the format of git-config(1).
struct Entry {
  /// Whether the space-separated `patterns` name it. Each is `section.key` or `section.*.key`,
  /// the latter for any subsection, and `key` may be `*`.
  bool is_one_of(std::string_view patterns) const;
  /// As `git config` spells it.
  std::string name() const;
  bool operator==(const Entry&) const = default;

  std::string section;  ///< In lower case, like `key`.
  std::optional<std::string> subsection;
  std::string key;
  std::optional<std::string> value;  ///< None stands for true.
};

using Config = std::vector<Entry>;

/// Nothing if git would refuse the text, or might read it in another way. Follows no include.
std::optional<Config> parse_config(std::string_view text);

/// Text that git reads as exactly these entries.
std::string write_config(const Config& config);

/// `text`, which must parse, without the entries that `remove` picks and with `added` at its end.
/// Comments and layout stay.
std::string edit_config(std::string_view text, const std::function<bool(const Entry&)>& remove,
                        const Config& added);

std::optional<std::string> last_value(const Config& config, std::string_view pattern);

}  // namespace devbox::workspace::git
