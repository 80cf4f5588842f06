#include "config/schema/presets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "config/data/builtin.hpp"
#include "config/discover/package_settings.hpp"
#include "config/discover/public_registries.hpp"
#include "config/discover/registries.hpp"
#include "config/guess.hpp"
#include "config/limits.hpp"
#include "config/policy/operation.hpp"
#include "config/schema/merge.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr std::string_view repository_slot = "{repository}";
constexpr std::string_view push_slot = "{push}";
constexpr std::string_view registry_slot = "{registry}";

std::string fill(std::string text, std::string_view slot, std::string_view content) {
  for (std::size_t at = text.find(slot); at != text.npos;
       at = text.find(slot, at + content.size())) {
    text.replace(at, slot.size(), content);
  }
  return text;
}

/// OWNER/REPO, with no character that could widen a rule.
std::string read_repository(const Value& value, std::string_view name, std::string_view argument,
                            bool takes_branches) {
  if (argument.ends_with('/')) argument.remove_suffix(1);
  if (argument.ends_with(".git")) argument.remove_suffix(4);
  const auto parts = sys::split(argument, '/');
  const auto is_name = [](std::string_view part) {
    return part.find_first_not_of('.') != part.npos &&
           sys::lowercase(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
               part.npos;
  };
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_name)) {
    value.fail(
        fmt::format("@{} needs one repository", name),
        fmt::format("write @{}:OWNER/REPO{}", name, takes_branches ? ", or add :BRANCHES" : ""));
  }
  return std::string(argument);
}

/// What follows OWNER/REPO and a colon in a preset's argument.
std::optional<std::string> branches_in(std::string_view written) {
  const std::size_t colon = written.find(':', written.find('/'));
  return colon == written.npos ? std::nullopt
                               : std::optional<std::string>(written.substr(colon + 1));
}

/// The end of a rule that limits it to `branches`, as it stands in a JSON string.
std::string push_operation(const Value& value, const std::string& branches) try {
  const std::string quoted = json_string(" " + parse_operation("push:" + branches));
  return quoted.substr(1, quoted.size() - 2);
} catch (const sys::Error& error) {
  value.fail(fmt::format("bad branches in {}: {}", value.word(), error.what()),
             "write one pattern after the repository, like OWNER/REPO:agent/*");
}

/// The organisation's directory comes first, and is the only one for its own rules.
std::vector<sys::Path> preset_directories(const Locations& locations, Origin origin) {
  std::vector<sys::Path> directories{locations.organisation_policy.parent_path() / "presets"};
  if (origin != Origin::organisation) {
    directories.push_back(locations.user_config.parent_path() / "presets");
  }
  return directories;
}

/// Built-in data may do more than a team's preset, which holds rules and nothing else.
void check_own_preset(const Document& preset) {
  const auto refuse = [&](const Json& member) {
    preset.fail(member.name_begin, fmt::format("\"{}\" cannot be set in a preset", member.name),
                R"(a preset has "allow", "deny" and "telemetry" in "network")");
  };
  for (const Json& member : preset.root().items) {
    if (member.name != "network" && member.name != "$schema") refuse(member);
    for (const Json& list : member.items) {
      if (list.name != "allow" && list.name != "deny" && list.name != "telemetry") refuse(list);
    }
  }
}

std::optional<Document> find_preset(const std::string& name, const Layer& layer) {
  if (const Builtin* preset = find_builtin("presets", name)) {
    return Document("@" + name, std::string(preset->text));
  }
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != name.npos) return {};
  for (const sys::Path& directory : preset_directories(layer.locations, layer.origin)) {
    const sys::Path file = directory / (name + ".json");
    auto text = sys::read_file(file, limits::config_bytes, sys::Links::follow);
    if (!text) continue;
    Document preset(display_path(file, layer.locations), std::move(*text));
    check_own_preset(preset);
    return preset;
  }
  return std::nullopt;
}

/// The preset's file, with its argument filled in.
Document open_preset(const Value& value) {
  const std::string written = value.word();
  const std::size_t colon = std::min(written.find(':'), written.size());
  const std::string name = sys::lowercase(written.substr(1, colon - 1));
  const auto preset = find_preset(name, value.layer);
  if (!preset) {
    const std::vector<std::string> known = preset_names(value.layer.locations);
    const std::vector<std::string_view> names(known.begin(), known.end());
    const auto guess = closest(name, names);
    value.fail(fmt::format("unknown preset \"@{}\"{}", name,
                           guess ? fmt::format(" (did you mean \"@{}\"?)", *guess) : ""),
               fmt::format("the presets are @{}", fmt::join(names, ", @")));
  }
  std::string text = preset->source();
  if (text.find(repository_slot) != text.npos) {
    std::string argument = written.substr(std::min(colon + 1, written.size()));
    const bool takes_branches = text.find(push_slot) != text.npos;
    const auto branches = takes_branches ? branches_in(written) : std::nullopt;
    if (branches) argument.resize(argument.size() - branches->size() - 1);
    text = fill(text, push_slot, branches ? push_operation(value, *branches) : "");
    text = fill(text, repository_slot, read_repository(value, name, argument, takes_branches));
  } else if (colon != written.size()) {
    value.fail(fmt::format("@{} takes no argument", name), fmt::format("write @{}", name));
  }
  return {preset->name(), std::move(text)};
}

/// Whether `url` can stand in a rule. The tool's own complaint about another says more.
bool is_usable(const std::string& url) try {
  return !Rule::parse(url).subdomains;
} catch (const sys::Error&) {
  return false;
}

/// Where the preset's `{registry}` leads: the manager's answer, and the user's mirrors.
std::vector<std::string> registries_of(const Document& preset, const Locations& locations,
                                       const std::vector<std::string>& mirrors) {
  std::vector<std::string> registries =
      find_registries(preset.root().find("registries")->text, locations);
  const Json* usual = preset.root().find("default_registry");
  if (registries.empty() && usual != nullptr) registries.push_back(usual->text);
  for (const std::string& mirror : mirrors) {
    if (std::ranges::count(registries, mirror) == 0) registries.push_back(mirror);
  }
  return registries;
}

/// A company's mirror usually has an address on its own network.
void grant_lan(std::vector<Rule>& rules, const std::vector<std::string>& mirrors,
               std::string_view family) {
  const std::vector<std::string> known = public_hosts(family);
  for (const std::string& mirror : mirrors) {
    const Host host = Rule::parse(mirror).host;
    if (std::ranges::count(known, host.text()) > 0) continue;
    for (Rule& rule : rules) rule.reaches_lan |= rule.host == host;
  }
}

/// The preset's rules, under the name and the source of `value`.
Draft expand(Draft& outer, const Value& value) {
  const Document preset = open_preset(value);
  if (outer.checking) return {};
  const Locations& locations = value.layer.locations;
  if (std::ranges::count(outer.within_presets, preset.name()) > 0) {
    value.fail(value.word() + " includes itself", "take it out of that preset");
  }
  Draft draft;
  draft.forbidden = outer.forbidden;
  draft.within_presets = outer.within_presets;
  draft.within_presets.push_back(preset.name());
  const auto merge = [&](const Document& document) {
    merge_layer(draft, {Origin::builtin, document, locations, locations.project}, {}, nullptr);
  };
  const Json* family = preset.root().find("mirrors");
  std::vector<std::string> mirrors;
  if (family != nullptr)
    std::ranges::copy_if(find_mirrors(family->text, locations), std::back_inserter(mirrors),
                         is_usable);
  if (const Json* manager = preset.root().find("registries")) {
    const auto registries = registries_of(preset, locations, mirrors);
    for (const std::string& registry : registries) {
      merge({preset.name(), fill(preset.source(), registry_slot, registry)});
      const bool is_npm = manager->text == "npm" || manager->text == "yarn";
      if (auto known = is_npm ? Registry::at(Ecosystem::npm, registry) : std::nullopt)
        outer.packages.registries.push_back(std::move(*known));
    }
    if (registries.empty() && value.layer.origin != Origin::builtin) {
      outer.notes.push_back(fmt::format("{} ({}) stands for nothing: {} names no registry here",
                                        preset.name(), value.source(), manager->text));
    }
  } else {
    merge(preset);
    for (const std::string& mirror : mirrors)
      draft.network.allow.push_back(Rule::parse(fmt::format("GET,HEAD {}/**", mirror)));
  }
  if (family != nullptr && std::ranges::count(outer.forbidden, "private") == 0)
    grant_lan(draft.network.allow, mirrors, family->text);
  std::set<std::string> seen;
  std::erase_if(draft.network.allow,
                [&](const Rule& rule) { return !seen.insert(rule.canonical()).second; });
  for (Rule& rule : draft.network.allow) {
    rule.text = value.word();
    rule.any_case = preset.root().find("any_case") != nullptr;
  }
  for (Rule& rule : draft.network.deny) {
    if (!rule.path.empty()) rule.text = value.word();
  }
  for (auto* rules : {&draft.network.allow, &draft.network.deny}) {
    for (Rule& rule : *rules) rule.source = value.source();
  }
  return draft;
}

}  // namespace

std::vector<std::string> preset_names(const Locations& locations) {
  const auto builtin = builtin_names("presets");
  std::set<std::string> names(builtin.begin(), builtin.end());
  for (const sys::Path& directory : preset_directories(locations, Origin::user)) {
    for (const sys::Path& file : sys::children_of(directory)) {
      if (file.extension() == ".json") names.insert(file.stem());
    }
  }
  return {names.begin(), names.end()};
}

void allow_preset(Draft& draft, const Value& value) {
  Draft preset = expand(draft, value);
  std::ranges::move(preset.network.allow, std::back_inserter(draft.network.allow));
  std::ranges::move(preset.network.deny, std::back_inserter(draft.network.deny));
  std::ranges::move(preset.packages.registries, std::back_inserter(draft.packages.registries));
  std::ranges::move(preset.profile.system_paths, std::back_inserter(draft.profile.system_paths));
}

void deny_preset(Draft& draft, const Value& value) {
  for (Rule& rule : expand(draft, value).network.allow) {
    if (rule.operations.empty() && branches_in(value.word())) continue;
    rule.methods.clear();
    draft.network.deny.push_back(std::move(rule));
  }
}

}  // namespace devbox::config
