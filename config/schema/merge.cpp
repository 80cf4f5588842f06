#include "config/schema/merge.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "config/glob.hpp"
#include "config/guess.hpp"
#include "config/schema/organisation.hpp"
#include "config/schema/patterns.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

std::string joined(Text prefix, Text name) {
  return prefix.empty() ? std::string(name) : fmt::format("{}.{}", prefix, name);
}

const Key* find_key(Text path) {
  const auto found = std::ranges::find(all_keys(), path, &Key::path);
  return found != all_keys().end() ? &*found : nullptr;
}

bool is_below(Text path, Text group) {
  return group.empty() ||
         (path.size() > group.size() && path.starts_with(group) && path[group.size()] == '.');
}

bool is_group(Text path) {
  return std::ranges::any_of(all_keys(), [&](const Key& key) { return is_below(key.path, path); });
}

/// The arguments that are no flags or their values, each with a space after it.
std::string plain_words(const std::vector<std::string>& arguments, const Json* value_flags) {
  const auto with_value = sys::split(value_flags != nullptr ? Text(value_flags->text) : "", ' ');
  std::string given;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    const bool is_flag = word.starts_with('-');
    const Text next = at + 1 < arguments.size() ? Text(arguments[at + 1]) : "";
    if (std::ranges::count(with_value, word) > 0 ||
        (is_flag && (next == "true" || next == "false"))) {
      ++at;
    } else if (!is_flag) {
      given += word + " ";
    }
  }
  return given;
}

/// "install|ci" matches either; "pip install" takes two words; "" is the tool by itself.
bool names_subcommand(Text names, const std::string& given) {
  return std::ranges::any_of(sys::split(names, '|'), [&](Text name) {
    return name.empty() ? given.empty() : given.starts_with(fmt::format("{} ", name));
  });
}

/// The feature `github` is a secret by another name.
bool binds_secrets(const Json& section) {
  const Json* features = section.find("with");
  return section.find("secrets") != nullptr ||
         (features != nullptr && sys::lowercase(features->dump()).find("github") != Text::npos);
}

/// Walks one layer. Without a selection it walks every section.
class Walker {
 public:
  Walker(Draft& draft, const Layer& layer, const Selection* selection, std::vector<Entry>* entries,
         Rules rules = Rules::surveyed)
      : draft_(draft), layer_(layer), selection_(selection), entries_(entries), rules_(rules) {}

  /// `written` leads to `object` from the root; `within` is the section that holds it.
  void walk_section(const Json& object, const std::string& written, Text within) {
    value_of(object, written).expect(Json::Kind::object, "an object");
    const std::vector<Text> sections = sections_within(within);
    for (const Json& member : object.items) {
      if (std::ranges::find(sections, member.name) != sections.end()) continue;
      if (!within.empty() || !is_remark(member.name))
        walk_member(member, "", written, {}, sections);
    }
    for (const Text section : sections) {
      const Json* table = object.find(section);
      if (table == nullptr) continue;
      const std::string path = joined(written, section);
      value_of(*table, path).expect(Json::Kind::object, "an object");
      for (const Json& entry : table->items) {
        const bool selected = is_selected(section, entry);
        if (selected || selection_ == nullptr)
          walk_section(entry, joined(path, entry.name), section);
      }
    }
  }

  /// The real path of each image archive, since the draft keeps only the last.
  const std::vector<sys::Path>& archives() const { return archives_; }

 private:
  Value value_of(const Json& json, Text written, Text name = {}) const {
    return {json, layer_, written, name};
  }

  /// Keys that others read, or nobody.
  bool is_remark(Text name) const {
    return name == "$schema" ||
           (layer_.origin == Origin::builtin &&
            (name == "commands" || name == "python_module" || name == "default_registry" ||
             name == "extends" || name == "value_flags" || name == "registries" ||
             name == "mirrors" || name == "any_case" || name == "base_urls" || name == "setup" ||
             name == "guarded" || name == "agent_settings"));
  }

  std::vector<Text> sections_within(Text section) const {
    if (layer_.origin == Origin::builtin) return {"if_project_has", "subcommands"};
    if (layer_.origin == Origin::organisation || section == "tools") return {};
    if (layer_.origin == Origin::user && section.empty()) return {"tools", "projects"};
    return {"tools"};
  }

  bool is_selected(Text section, const Json& entry) const {
    if (section == "projects") return names_project(entry);
    if (section == "tools") check_tool_name(entry);
    if (selection_ == nullptr) return false;
    if (section == "subcommands") {
      if (selection_->every_subcommand) return true;
      const Json* value_flags = layer_.document.root().find("value_flags");
      return names_subcommand(entry.name, plain_words(selection_->arguments, value_flags));
    }
    if (section == "if_project_has") {
      return std::ranges::any_of(sys::split(entry.name, '|'), [&](Text file) {
        return ::access((layer_.locations.project / file).c_str(), F_OK) == 0 ||
               ::access((layer_.locations.directory / file).c_str(), F_OK) == 0;
      });
    }
    if (selection_->program_in_project && binds_secrets(entry)) return false;
    return std::ranges::find(selection_->tools, entry.name) != selection_->tools.end();
  }

  /// An entry that no command selects would restrict nothing.
  void check_tool_name(const Json& entry) const {
    if (!entry.name.empty() && entry.name.find_first_of(" \t/*?,|") == Text::npos) return;
    layer_.document.fail(entry.name_begin,
                         fmt::format("\"{}\" is not the name of a command", entry.name),
                         "give each entry one name, without a directory, arguments or wildcards");
  }

  bool names_project(const Json& entry) const {
    const Text pattern = sys::trim(entry.name);
    if (!pattern.starts_with('/') && !pattern.starts_with("~/") && !pattern.starts_with("**")) {
      layer_.document.fail(entry.name_begin, fmt::format("\"{}\" is not a full path", pattern),
                           "start it with / or ~/");
    }
    if (const auto fault = foreign_syntax(pattern))
      layer_.document.fail(entry.name_begin, *fault, foreign_syntax_remedy);
    const Locations& locations = layer_.locations;
    const sys::Path written = expand_path(pattern, locations.real_home, "/");
    std::error_code unreadable;
    const sys::Path real = std::filesystem::weakly_canonical(written, unreadable);
    const Glob glob((unreadable ? written : real).native());
    return glob.matches(locations.project.native()) || glob.matches(locations.directory.native());
  }

  /// `group` is the path of the member's object in the key table.
  void walk_member(const Json& member, const std::string& group, const std::string& parent,
                   Text name, const std::vector<Text>& sections) {
    std::string path = joined(group, "*");
    if (find_key(path) != nullptr || is_group(path)) {
      name = member.name;
    } else {
      path = joined(group, member.name);
      if (member.name.empty() || member.name.find('.') != Text::npos)
        fail_unknown(member, group, sections);
    }
    const std::string written = joined(parent, member.name);
    if (rules_ == Rules::skipped && (written == "network.allow" || written == "network.deny"))
      return;
    const Value value = value_of(member, written, name);
    const Key* key = find_key(path);
    const bool has_members = is_group(path);
    if ((key == nullptr && !has_members) ||
        (key != nullptr && key->who == Who::builtin && !may_set(layer_.origin, *key))) {
      fail_unknown(member, group, sections);
    }
    if (has_members) value.expect(Json::Kind::object, "an object");
    if (key != nullptr) check_author(*key, value);
    if (key != nullptr && key->merge.list) {
      if (key->merge.reserve != nullptr) key->merge.reserve(draft_, member.items.size());
      for (const Value& item : value.items()) apply(*key, item);
    } else if (key != nullptr) {
      apply(*key, value);
    }
    if (!has_members) return;
    for (const Json& inner : member.items) walk_member(inner, path, written, name, {});
  }

  void apply(const Key& key, const Value& value) {
    key.merge.apply(draft_, value);
    check_not_forbidden(draft_, key, value);
    const bool is_archive = key.path == "image" && draft_.image.starts_with('/');
    if (is_archive) archives_.emplace_back(draft_.image);
    if (entries_ == nullptr || key.description.empty()) return;
    const Json& json = value.json;
    if (json.kind == Json::Kind::object && !json.items.empty() && is_group(key.path)) return;
    std::string shown = json.kind == Json::Kind::string ? json.text : json.dump();
    if (key.concealed && layer_.origin != Origin::project && layer_.origin != Origin::builtin) {
      shown = "(not shown)";
    } else if (is_archive || key.path == "fs.read" || key.path == "fs.write" ||
               key.path == "env.path") {
      const std::string target = display_path(value.real_path(), layer_.locations);
      if (target != shown) shown += " -> " + target;
    }
    // A merged entry goes by its key, whichever section it stands in.
    std::string label(selection_ == nullptr ? value.key : key.path);
    if (selection_ != nullptr && label.find('*') != Text::npos)
      label.replace(label.find('*'), 1, value.name);
    entries_->push_back({std::move(label), std::move(shown), value.source(), key.grants(json),
                         key.merge.list || key.merge.strictest || key.path == "network.publish",
                         key.who == Who::builtin});
  }

  void check_author(const Key& key, const Value& value) const {
    if (may_set(layer_.origin, key)) return;
    const Locations& locations = layer_.locations;
    std::string remedy = "move it to " + (key.who == Who::organisation
                                              ? locations.organisation_policy.native()
                                              : display_path(locations.user_config, locations));
    if (layer_.origin == Origin::organisation) {
      remedy = "`devbox policy schema --organisation` lists the keys of this file";
    }
    layer_.document.fail(value.json.name_begin,
                         fmt::format("\"{}\" cannot be set in this file", value.key), remedy);
  }

  [[noreturn]] void fail_unknown(const Json& member, Text group, std::vector<Text> choices) const {
    Text elsewhere;
    for (const Key& key : all_keys()) {
      if (!may_set(layer_.origin, key)) continue;
      if (key.path == member.name || key.path.ends_with("." + member.name)) elsewhere = key.path;
      if (!is_below(key.path, group)) continue;
      const Text rest = key.path.substr(group.empty() ? 0 : group.size() + 1);
      choices.push_back(rest.substr(0, rest.find('.')));
    }
    std::string guess = did_you_mean(member.name, choices);
    if (!elsewhere.empty()) {
      const std::size_t dot = elsewhere.rfind('.');
      guess = dot == Text::npos ? " (it belongs at the top level)"
                                : fmt::format(R"( (did you mean "{}" in "{}"?))",
                                              elsewhere.substr(dot + 1), elsewhere.substr(0, dot));
    }
    layer_.document.fail(member.name_begin,
                         fmt::format("unknown key \"{}\"{}{}", member.name,
                                     group.empty() ? "" : " in " + json_string(group), guess),
                         guess.empty() ? "`devbox policy schema` lists the keys" : "");
  }

  Draft& draft_;
  const Layer& layer_;
  const Selection* selection_;
  std::vector<Entry>* entries_;
  Rules rules_;
  std::vector<sys::Path> archives_;
};

}  // namespace

bool may_set(Origin origin, const Key& key) {
  switch (origin) {
    case Origin::builtin:
    case Origin::flags: return true;
    case Origin::user: return key.who <= Who::user;
    case Origin::project: return key.who <= Who::trusted;
    case Origin::organisation:
      return key.who == Who::organisation || is_shared_with_organisation(key);
  }
  return false;
}

void merge_layer(Draft& draft, const Layer& layer, const Selection& selection,
                 std::vector<Entry>* entries) {
  Walker(draft, layer, &selection, entries).walk_section(layer.document.root(), "", "");
}

Survey survey_layer(const Layer& layer, Rules rules) {
  Survey survey;
  Draft draft;
  draft.checking = true;
  Walker walker(draft, layer, nullptr, &survey.entries, rules);
  walker.walk_section(layer.document.root(), "", "");
  survey.targets = walker.archives();
  for (const auto* paths : {&draft.fs.read, &draft.fs.write, &draft.env.path}) {
    survey.targets.insert(survey.targets.end(), paths->begin(), paths->end());
  }
  return survey;
}

}  // namespace devbox::config
