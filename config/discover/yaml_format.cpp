#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "config/discover/formats.hpp"

namespace devbox::config {
namespace {

/// What `keys` name of `node`, without credentials, or null. An alias can lead back to its own
/// anchor, so this goes no deeper than the patterns do.
YAML::Node pruned(const YAML::Node& node, const KeyPatterns& keys, Excerpt& excerpt) {
  YAML::Node kept;
  if (node.IsMap() && keys.keeps_members()) {
    for (const auto& member : node) {
      const std::string& name = member.first.Scalar();
      const YAML::Node value = pruned(member.second, keys.below(name), excerpt);
      if (!value.IsNull()) kept[Excerpt::of_value(name).text] = value;
    }
  } else if (node.IsSequence() && keys.keeps_value()) {
    for (const auto& item : node) {
      if (item.IsScalar()) kept.push_back(excerpt.take(item.Scalar()));
    }
  } else if (node.IsScalar() && keys.keeps_value()) {
    kept = excerpt.take(node.Scalar());
  }
  return kept;
}

}  // namespace

Excerpt yaml_excerpt(std::string_view settings, const KeyPatterns& keys) try {
  Excerpt excerpt;
  const YAML::Node kept = pruned(YAML::Load(std::string(settings)), keys, excerpt);
  if (!kept.IsNull()) excerpt.text = YAML::Dump(kept) + '\n';
  return excerpt;
} catch (const YAML::Exception& error) {
  return Excerpt::of_mistake(static_cast<std::size_t>(std::max(error.mark.line, 0)) + 1);
}

}  // namespace devbox::config
