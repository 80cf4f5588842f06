#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/policy/settings.hpp"
#include "config/schema/value.hpp"

namespace devbox::config {

/// Settings while layers are being merged into them.
struct Draft : Settings {
  /// The mode if no later layer had a say.
  Mode effective_mode() const { return chosen_mode.value_or(network.mode); }

  /// Set by the user or a project. Until then, `network.mode` is a default that grants can raise.
  std::optional<Mode> chosen_mode;
  bool publish_chosen = false;
  /// The profile is for a command that serves, and so publishes in any mode that a grant brings.
  bool serves = false;
  std::optional<std::string> upstream_url;

  /// What the organisation rules out for the other layers, by the names of "forbid".
  std::vector<std::string> forbidden;
  /// Its own share of `fs.hide`.
  std::vector<std::string> hidden_by_organisation;
  /// The presets that are being expanded, outermost first.
  std::vector<std::string> within_presets;

  /// Set while a file is only checked: presets are looked up but not expanded.
  bool checking = false;
};

/// Who may set a key. Built-in layers and flags may set any.
enum class Who {
  anyone,        ///< It only tightens, so an untrusted project may.
  trusted,       ///< The user's config and trusted projects.
  user,          ///< The user's config alone: it names programs, files or servers of the host.
  builtin,       ///< Profiles, presets and features.
  organisation,  ///< /etc/devbox/policy.json alone.
};

/// How a value is read: its JSON Schema, and a function from `Value` to the field's type.
template <typename Read>
struct Type {
  std::string_view schema;
  Read read;
};
template <typename Read>
Type(std::string_view, Read) -> Type<Read>;

/// How layers merge in a key.
struct Merge {
  std::string_view schema;
  std::function<void(Draft&, const Value&)> apply;
  bool list = false;  ///< `schema` and `apply` are for each item.
  /// For a list that can be long: makes room for so many more items.
  void (*reserve)(Draft&, std::size_t) = nullptr;
  bool strictest = false;  ///< A later layer's value does not replace a stricter one.
};

/// Everything about one key. The parser, the trust prompt, `policy show` and the JSON Schema all
/// work from this.
struct Key {
  std::string_view path;  ///< With dots; `*` is a name of the user's choice.
  Who who;
  Merge merge;
  std::string_view description;    ///< Empty for a detail of built-in data that is never listed.
  std::string_view harmless = {};  ///< A value that an untrusted project may set all the same.
  /// Further values that restrict, although they need trust: words, or `*` for any.
  std::string_view restricting = {};
  bool concealed = false;  ///< It may hold a credential, so it is never printed.

  /// Whether only a trusted project may set `value`.
  bool grants(const Json& value) const;
  /// Whether `value` can tighten the sandbox, and so stays in force if a project file loses it.
  bool restricts(const Json& value) const;
};

/// The member of the settings that a key fills. It may use `value`.
#define DEVBOX_FIELD(member) \
  [](Draft& draft, [[maybe_unused]] const Value& value) -> auto& { return draft.member; }

/// A later layer replaces the value.
template <typename Field, typename Read>
Merge replaced(Field field, Type<Read> type) {
  return {type.schema, [=](Draft& draft, const Value& value) {
            field(draft, value) = std::invoke(type.read, value);
          }};
}

/// A list to which each layer adds.
template <typename Field, typename Read>
Merge added(Field field, Type<Read> type) {
  const auto add = [=](Draft& draft, const Value& value) {
    field(draft, value).push_back(std::invoke(type.read, value));
  };
  return {type.schema, add, true};
}

namespace types {

std::vector<std::string> read_command(const Value& value);
/// Throws unless `name` can name an environment variable.
void check_variable_name(const Value& value, std::string_view name);
/// One rule, with its source.
Rule read_rule(const Value& value);

inline constexpr std::string_view string_schema = R"({"type": "string"})";

inline constexpr Type boolean{R"({"type": "boolean"})", &Value::boolean};
inline constexpr Type text{string_schema, &Value::text};
inline constexpr Type word{string_schema, &Value::word};
inline constexpr Type path{string_schema, &Value::path};
inline constexpr Type real_path{string_schema, &Value::real_path};
inline constexpr Type rule{string_schema, &read_rule};
inline constexpr Type size{R"({"type": ["integer", "string"], "minimum": 0})", &Value::size};
inline constexpr Type count{R"({"type": "integer", "minimum": 0})",
                            [](const Value& value) { return value.number(0, INT32_MAX); }};
/// A program and its arguments.
inline constexpr Type command{R"({"type": "array", "items": {"type": "string"}, "minItems": 1})",
                              &read_command};

}  // namespace types

/// The tables, one to a file under keys/.
std::vector<Key> network_keys();
std::vector<Key> sandbox_keys();
std::vector<Key> secret_keys();
std::vector<Key> traffic_keys();
std::vector<Key> log_keys();
std::vector<Key> profile_keys();
std::vector<Key> organisation_keys();

const std::vector<Key>& all_keys();

}  // namespace devbox::config
