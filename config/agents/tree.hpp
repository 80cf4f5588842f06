#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/json.hpp"
#include "config/locations.hpp"

/// An agent's settings as a tree of `Json`, whichever syntax their file has.
namespace devbox::config {

/// The names that lead from the root to a value. That of an array's item is empty.
using Keys = std::vector<std::string>;

/// Names settings, as in "hooks/*/* projects/$PROJECT". `*` is any member or item. `$PROJECT` is
/// the path of the project or of the current directory, and `$ELSEWHERE` any other name.
class KeySet {
 public:
  KeySet(std::string_view patterns, const Locations& locations);

  bool empty() const { return patterns_.empty(); }
  /// Whether a pattern names the value at `keys` itself.
  bool names(std::span<const std::string> keys) const;
  /// Whether one names it or a value around it.
  bool covers(std::span<const std::string> keys) const;
  /// Whether one names it or a value in it.
  bool leads_through(std::span<const std::string> keys) const;

 private:
  bool agrees(const Keys& pattern, std::span<const std::string> keys) const;

  std::vector<Keys> patterns_;
  std::string project_;
  std::string directory_;
};

/// The member of `object` with this name, or null.
Json* find_member(Json& object, std::string_view name);
/// The same, added as an empty value of `kind` if it is missing or of another kind.
Json& ensure_member(Json& object, std::string_view name, Json::Kind kind);
void remove_member(Json& object, std::string_view name);
/// The text of a member, or nothing.
std::string text_of(const Json& object, std::string_view name);
/// The words of a member's text, which stand between spaces.
std::vector<std::string> words_of(const Json& object, std::string_view name);

/// Calls `visit` for every string in `value`.
void for_each_string(Json& value, const std::function<void(std::string&)>& visit);

/// Brings into `ours` what has changed from `base` to `theirs`, and what `ours` lacks. What
/// `renewed` names becomes as in `theirs` in any case.
void merge_changes(Json& ours, const Json& base, const Json& theirs, const KeySet& renewed);

}  // namespace devbox::config
