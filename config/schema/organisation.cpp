#include "config/schema/organisation.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "config/glob.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

struct Feature {
  std::string_view name;
  std::string_view key;
  std::string_view value;  ///< Empty for any.
};

constexpr std::array features{
    Feature{"direct", "fs.race_free", "false"},
    Feature{"with", "with"},
    Feature{"with:ssh-agent", "with", "ssh-agent"},
    Feature{"with:gpg-agent", "with", "gpg-agent"},
    Feature{"with:gui", "with", "gui"},
    Feature{"with:x11", "with", "x11"},
    Feature{"with:notifications", "with", "notifications"},
    Feature{"with:docker", "with", "docker"},
    Feature{"with:github", "with", "github"},
    Feature{"with:ide", "with", "ide"},
    Feature{"with:containers", "with", "containers"},
    Feature{"image", "image"},
    Feature{"ptrace", "ptrace", "true"},
    Feature{"ro", "fs.read"},
    Feature{"rw", "fs.write"},
    Feature{"reveal", "fs.reveal"},
    Feature{"env", "env.pass"},
    Feature{"host-port", "network.host_ports"},
    Feature{"private", "network.private"},
    Feature{"allow-new", "packages.allow_new"},
    Feature{"learn", "network.unknown", "learn"},
    Feature{"ask", "network.unknown", "ask"},
    Feature{"judge", "network.unknown", "judge"},
};

void forbid(Draft& draft, const Value& value) {
  std::vector<std::string_view> names;
  std::ranges::transform(features, std::back_inserter(names), &Feature::name);
  draft.forbidden.emplace_back(names[value.choice(names)]);
}

/// The list is read as `network.allow` is, presets included.
void set_ceiling(Draft& draft, const Value& value) {
  const Key& allow = *std::ranges::find(all_keys(), "network.allow", &Key::path);
  Draft rules;
  for (const Value& item : value.items()) allow.merge.apply(rules, item);
  draft.network.ceiling = std::move(rules.network.allow);
  draft.network.ceiling_source = value.source();
}

/// A glob without a slash matches at any depth, and what matches a directory covers its files.
bool covers(std::string_view glob, const sys::Path& file, const sys::Path& project) {
  if (glob.ends_with('/')) glob.remove_suffix(1);
  const bool is_name = glob.find('/') == glob.npos;
  const Glob as_written(glob);
  const Glob in_project(
      (project / glob.substr(glob.starts_with('/') ? 1 : 0)).lexically_normal().native());
  for (sys::Path at = file; at.has_relative_path(); at = at.parent_path()) {
    if (as_written.matches(is_name ? at.filename().native() : at.native()) ||
        in_project.matches(at.native())) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Key> organisation_keys() {
  return {
      {"network.max_allow",
       Who::organisation,
       {R"({"type": "array", "items": {"type": "string"}})", set_ceiling},
       "Rules beyond which no layer, flag or answer can allow anything."},
      {"forbid",
       Who::organisation,
       {types::string_schema, forbid, true},
       "Features that no other layer or flag may ask for, such as \"direct\" or \"with\"."},
  };
}

bool is_shared_with_organisation(const Key& key) {
  return key.path == "network.deny" || key.path == "network.allow" ||
         key.path == "network.private" || key.path == "fs.hide" || key.path.starts_with("log.") ||
         key.path.starts_with("network.upstream.") || key.path.starts_with("packages.") ||
         key.path == "limits.sent.*";
}

void check_not_forbidden(const Draft& draft, const Key& key, const Value& value) {
  if (value.layer.origin == Origin::builtin || value.layer.origin == Origin::organisation) return;
  for (const std::string& name : draft.forbidden) {
    const Feature& feature = *std::ranges::find(features, name, &Feature::name);
    if (feature.key != key.path ||
        !(feature.value.empty() ||
          sys::equals_ignoring_case(sys::trim(value.json.text), feature.value))) {
      continue;
    }
    value.fail(
        fmt::format("{} forbids \"{}\"", value.layer.locations.organisation_policy.native(), name),
        "leave it out, or ask your organisation's administrator");
  }
}

void keep_hidden_files_hidden(Draft& draft, const Locations& locations) {
  if (draft.hidden_by_organisation.empty()) return;
  // Only for one existing file can it be told that no glob of the organisation's covers it.
  for (const std::string& entry : std::exchange(draft.fs.reveal, {})) {
    const std::size_t key = std::min(entry.find(':', entry.rfind('/') + 1), entry.size());
    const sys::Path file = (locations.project / entry.substr(0, key)).lexically_normal();
    const auto hides = [&](const std::string& glob) {
      return covers(glob, file, locations.project);
    };
    std::error_code absent;
    if (entry.find('*') == entry.npos && is_regular_file(file, absent) &&
        canonical(file, absent) == file &&
        std::ranges::none_of(draft.hidden_by_organisation, hides)) {
      draft.fs.reveal.push_back(file.native() + entry.substr(key));
      continue;
    }
    draft.notes.push_back(fmt::format(
        "{} is not revealed: beside \"fs.hide\" in {}, only single files that it spares can be",
        entry, locations.organisation_policy.native()));
  }
}

}  // namespace devbox::config
