#include <boost/property_tree/xml_parser.hpp>

#include <sstream>

#include "config/discover/formats.hpp"

namespace devbox::config {
namespace {

namespace xml = boost::property_tree;

/// The parser recurses, so a file of nothing but opening tags must not reach it.
constexpr std::ptrdiff_t most_tags = 4000;

/// The elements of `tree` that `keys` name, without credentials or attributes.
xml::ptree pruned(const xml::ptree& tree, const KeyPatterns& keys, Excerpt& excerpt) {
  xml::ptree kept;
  const std::size_t table = ++excerpt.tables;
  for (const auto& [name, element] : tree) {
    if (name == "<xmlattr>") continue;
    const KeyPatterns key = keys.below(name);
    if (!element.data().empty()) {
      if (const auto value = excerpt.take(key, element.data(), table))
        kept.push_back({name, xml::ptree(*value)});
    } else if (key.has_members()) {
      if (const xml::ptree members = pruned(element, key, excerpt); !members.empty())
        kept.push_back({name, members});
    }
  }
  return kept;
}

}  // namespace

void read_xml(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt) try {
  if (std::ranges::count(settings, '<') > most_tags) return excerpt.set_mistake(1);
  std::istringstream input{std::string(settings)};
  xml::ptree tree;
  xml::read_xml(input, tree, xml::xml_parser::no_comments | xml::xml_parser::trim_whitespace);
  const xml::ptree kept = pruned(tree, keys, excerpt);
  if (kept.empty()) return;
  std::ostringstream output;
  xml::write_xml(output, kept, xml::xml_writer_make_settings<std::string>(' ', 2));
  excerpt.text = output.str();
} catch (const xml::xml_parser_error& error) {
  excerpt.set_mistake(error.line());
}

}  // namespace devbox::config
