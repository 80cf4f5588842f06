// TOML 1.1, which uv reads: an inline table may span lines.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#include <toml++/toml.h>

#include <sstream>

#include "config/discover/formats.hpp"

namespace devbox::config {
namespace {

bool prune(toml::node& node, const KeyPatterns& keys, std::size_t table, Excerpt& excerpt);

bool prune_table(toml::table& table, const KeyPatterns& keys, Excerpt& excerpt) {
  toml::table kept;
  if (!keys.has_members()) return false;
  const std::size_t id = ++excerpt.tables;
  for (auto&& [name, member] : table) {
    if (!prune(member, keys.below(name.str()), id, excerpt)) continue;
    // cargo names a source by its URL.
    kept.insert(Excerpt::of_value(name.str()).text, std::move(member));
  }
  table = std::move(kept);
  return !table.empty();
}

/// Leaves in `node` what `keys` name, without credentials. False if `node` itself must go.
bool prune(toml::node& node, const KeyPatterns& keys, std::size_t table, Excerpt& excerpt) {
  if (toml::table* members = node.as_table()) return prune_table(*members, keys, excerpt);
  if (toml::array* array = node.as_array()) {
    if (array->empty()) return keys.fate() == Fate::kept;
    for (auto item = array->begin(); item != array->end();) {
      item = prune(*item, keys, table, excerpt) ? item + 1 : array->erase(item);
    }
    return !array->empty();
  }
  auto* text = node.as_string();
  const std::string value = text != nullptr     ? text->get()
                            : node.is_boolean() ? (node.ref<bool>() ? "true" : "false")
                            : node.is_integer() ? std::to_string(node.ref<std::int64_t>())
                                                : "";
  const auto kept = excerpt.take(keys, value, table);
  if (kept && text != nullptr) *text = *kept;
  return kept && (text != nullptr || keys.fate() != Fate::stand_in);
}

}  // namespace

void read_toml(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt) try {
  toml::table root = toml::parse(settings);
  if (!prune_table(root, keys, excerpt)) return;
  std::ostringstream text;
  text << toml::toml_formatter(root, toml::format_flags::allow_unicode_strings) << '\n';
  excerpt.text = text.str();
} catch (const toml::parse_error& error) {
  // Its own words may quote a secret.
  excerpt.set_mistake(error.source().begin.line);
}

}  // namespace devbox::config
