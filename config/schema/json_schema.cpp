#include "config/schema/json_schema.hpp"

#include <nlohmann/json.hpp>

#include "config/schema/merge.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using nlohmann::json;

json& child(json& parent, std::string_view name) {
  parent["type"] = "object";
  json& others = parent["additionalProperties"];
  if (name == "*") return others;
  others = false;
  return parent["properties"][std::string(name)];
}

json section_of(Origin origin) {
  json section;
  for (const Key& key : all_keys()) {
    if (!may_set(origin, key)) continue;
    json* node = &section;
    for (const std::string_view name : sys::split(key.path, '.')) node = &child(*node, name);
    const json type = json::parse(key.merge.schema);
    node->update(key.merge.list ? json{{"type", "array"}, {"items", type}} : type);
    (*node)["description"] = key.description;
  }
  return section;
}

json table_of(const char* definition, const char* description) {
  return {{"type", "object"},
          {"description", description},
          {"additionalProperties", {{"$ref", std::string("#/definitions/") + definition}}}};
}

}  // namespace

std::string json_schema(Origin origin) {
  json root = section_of(origin);
  json definitions = json::object();
  if (origin != Origin::organisation) {
    definitions["tool"] = root;
    child(root, "tools") = table_of("tool", "Settings for one command or profile, by its name.");
  }
  if (origin == Origin::user) {
    definitions["project"] = root;
    child(root, "projects") =
        table_of("project", "Settings for the directories that a glob matches.");
  }
  child(root, "$schema") = {{"type", "string"}};
  root.update({{"$schema", "http://json-schema.org/draft-07/schema#"},
               {"title", "devbox policy"},
               {"definitions", definitions},
               // Editors built on VS Code's JSON service read these two.
               {"allowComments", true},
               {"allowTrailingCommas", true}});
  return root.dump(2) + "\n";
}

}  // namespace devbox::config
