// TOML 1.1, which uv reads: an inline table may span lines.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "config/discover/formats.hpp"

namespace devbox::config {
namespace {

bool prune(toml::node& node, const KeyPatterns& keys, Excerpt& excerpt);

bool prune_table(toml::table& table, const KeyPatterns& keys, Excerpt& excerpt) {
  toml::table kept;
  if (!keys.keeps_members()) return false;
  for (auto&& [name, member] : table) {
    if (!prune(member, keys.below(name.str()), excerpt)) continue;
    // cargo names a source by its URL.
    kept.insert(Excerpt::of_value(name.str()).text, std::move(member));
  }
  table = std::move(kept);
  return !table.empty();
}

/// Leaves in `node` what `keys` name, without credentials. False if `node` itself must go.
bool prune(toml::node& node, const KeyPatterns& keys, Excerpt& excerpt) {
  if (toml::table* table = node.as_table()) return prune_table(*table, keys, excerpt);
  if (toml::array* array = node.as_array()) {
    if (array->empty()) return keys.keeps_value();
    for (auto item = array->begin(); item != array->end();) {
      item = prune(*item, keys, excerpt) ? item + 1 : array->erase(item);
    }
    return !array->empty();
  }
  if (!keys.keeps_value()) return false;
  if (auto* text = node.as_string()) *text = excerpt.take(text->get());
  return true;
}

}  // namespace

Excerpt toml_excerpt(std::string_view settings, const KeyPatterns& keys) try {
  toml::table root = toml::parse(settings);
  Excerpt excerpt;
  if (!prune_table(root, keys, excerpt)) return excerpt;
  std::ostringstream text;
  text << toml::toml_formatter(root, toml::format_flags::allow_unicode_strings) << '\n';
  excerpt.text = text.str();
  return excerpt;
} catch (const toml::parse_error& error) {
  // Its own words may quote a secret.
  return Excerpt::of_mistake(std::max<std::size_t>(error.source().begin.line, 1));
}

}  // namespace devbox::config
