// As in every file that includes toml++.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "config/agents/syntax.hpp"
#include "config/limits.hpp"
#include "sys/error.hpp"

namespace devbox::config {
namespace {

/// A scalar other than a string keeps TOML's spelling.
Json to_json(const toml::node& node, std::size_t depth) {
  if (depth > limits::config_depth) throw toml::parse_error("too deep", node.source());
  if (const auto* text = node.as_string()) return {Json::Kind::string, text->get()};
  if (const auto* table = node.as_table()) {
    Json object{Json::Kind::object};
    for (const auto& [name, member] : *table)
      object.items.emplace_back(to_json(member, depth + 1)).name = name.str();
    return object;
  }
  if (const auto* array = node.as_array()) {
    Json list{Json::Kind::array};
    for (const toml::node& item : *array) list.items.push_back(to_json(item, depth + 1));
    return list;
  }
  std::ostringstream text;
  text << toml::toml_formatter(node);
  return {node.is_boolean() ? Json::Kind::boolean : Json::Kind::number, text.str()};
}

}  // namespace

Json parse_toml(const std::string& name, std::string_view text) try {
  // toml++ sets no bound on the depth of dotted keys, and recurses through them.
  constexpr std::ptrdiff_t most_dots = 5000;
  if (std::ranges::count(text, '.') > most_dots)
    throw sys::Error(fmt::format("{}: it has more than {} dots", name, most_dots));
  return to_json(toml::parse(text), 0);
} catch (const toml::parse_error& error) {
  // Its own words may quote a secret.
  throw sys::Error(fmt::format("{}:{}: this is not TOML", name, error.source().begin.line));
}

}  // namespace devbox::config
