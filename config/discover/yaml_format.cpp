#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "config/discover/formats.hpp"

namespace devbox::config {
namespace {

/// Aliases can make a short file stand for a huge one.
constexpr std::size_t most_nodes = 20'000;

/// What `keys` name of `node`, without credentials, or null.
YAML::Node pruned(const YAML::Node& node, const KeyPatterns& keys, std::size_t table,
                  Excerpt& excerpt) {
  if (++excerpt.tables > most_nodes) throw YAML::Exception(node.Mark(), "too many aliases");
  YAML::Node kept;
  if (node.IsMap() && keys.has_members()) {
    const std::size_t id = excerpt.tables;
    for (const auto& member : node) {
      const std::string& name = member.first.Scalar();
      const YAML::Node value = pruned(member.second, keys.below(name), id, excerpt);
      if (!value.IsNull()) kept[Excerpt::of_value(name).text] = value;
    }
  } else if (node.IsSequence()) {
    // An empty list of what is allowed is a setting too.
    if (keys.fate() == Fate::kept) kept = YAML::Node(YAML::NodeType::Sequence);
    for (const auto& item : node) {
      const YAML::Node value =
          pruned(item.IsScalar() ? YAML::Node(item) : YAML::Node("?"), keys, table, excerpt);
      if (!value.IsNull() && item.IsScalar()) kept.push_back(value);
    }
  } else if (node.IsScalar()) {
    if (const auto value = excerpt.take(keys, node.Scalar(), table)) kept = *value;
  }
  return kept;
}

}  // namespace

void read_yaml(std::string_view settings, const KeyPatterns& keys, Excerpt& excerpt) try {
  const YAML::Node kept = pruned(YAML::Load(std::string(settings)), keys, 0, excerpt);
  if (!kept.IsNull()) excerpt.text = YAML::Dump(kept) + '\n';
} catch (const YAML::Exception& error) {
  excerpt.set_mistake(static_cast<std::size_t>(std::max(error.mark.line, 0)) + 1);
}

}  // namespace devbox::config
