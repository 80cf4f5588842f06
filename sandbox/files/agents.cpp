#include "sandbox/files/agents.hpp"

#include <algorithm>

#include "config/agents/syntax.hpp"
#include "config/policy/settings.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/claude.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/editor.hpp"
#include "sandbox/files/gemini.hpp"
#include "sandbox/files/instructions.hpp"
#include "sandbox/files/named_files.hpp"
#include "sandbox/files/token_files.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using config::AgentSetup;
using config::Json;
using sys::Path;
using StandInEnd = std::function<std::string(std::string_view)>;

/// Where the private home keeps the settings as they were last carried in.
constexpr std::string_view carried_directory = ".local/state/devbox-settings";
constexpr std::size_t private_settings_bytes = 16 << 20;

void add_shared(Layout& layout, const AgentSetup& agent) {
  const config::Locations& locations = layout.locations();
  for (const Json& name : agent.profile.find("share")->items) {
    const Path source = agent.host_path(name.text, locations);
    if (!sys::is_present(source)) continue;
    const std::string what = config::display_path(source, locations);
    config::UserSetup& report = layout.plan().user_setup;
    const std::string why = "it leads into a credential store, or through a link in the project";
    const auto is_listed = [&](const char* list) {
      return std::ranges::count(config::words_of(agent.profile, list), name.text) > 0;
    };
    const bool is_own =
        !is_listed("installed") &&
        !sys::is_within_any(sys::ResolvedPath::of(source).end, layout.plan().writable);
    const CommitIds ids = is_listed("commit_ids") ? CommitIds::expected : CommitIds::suspect;
    const auto withheld = is_own ? withheld_in(layout, source, ids) : std::vector<Path>();
    if (share(layout, source, name.text)) {
      report.carried(what, "read-only");
      // The agent's records of its plugins have the host's paths.
      if (source != locations.real_home / name.text) layout.show(source);
      cover_withheld(layout, withheld, source, locations.real_home / name.text);
      for (const Path& relative : withheld) {
        const Path file = source / relative;
        report.lost(is_listed("guards"), config::display_path(file, locations),
                    "it seems to hold a token", "to show it anyway, " + grant_line(layout, file));
      }
    } else {
      report.lost(is_listed("guards"), what, why, "link to the files themselves");
    }
  }
}

/// Where the settings that a flag names are inside.
Path target_of(const Path& flag_file, const config::Locations& locations) {
  if (!sys::is_within(flag_file, locations.home)) return flag_file;
  return locations.real_home / flag_file.lexically_relative(locations.home);
}

void put_stand_ins(Json& value, const Environment& inside, const StandInEnd& stand_in_end) {
  std::erase_if(value.items, [&](const Json& item) {
    return item.text.starts_with(config::key_end_mark) && stand_in_end(item.text.substr(1)).empty();
  });
  for (Json& item : value.items) put_stand_ins(item, inside, stand_in_end);
  if (value.text.starts_with(config::key_end_mark)) value.text = stand_in_end(value.text.substr(1));
  if (value.text.find(config::stand_in_mark) == std::string::npos) return;
  std::string filled;
  for (bool is_name = false; const auto part : sys::split(value.text, config::stand_in_mark)) {
    filled += is_name ? variable(inside, std::string(part)) : std::string(part);
    is_name = !is_name;
  }
  value.text = std::move(filled);
}

/// The sandbox may have left anything there.
std::string private_text(const Path& file) try {
  return sys::read_file(file, private_settings_bytes, sys::Links::refuse).value_or("");
} catch (const sys::Error&) {
  return {};
}

Json private_settings(const Path& file, const std::string& text,
                      const config::KeySet* only = nullptr) try {
  return config::parse_settings(file, text, only);
} catch (const sys::Error&) {
  return {Json::Kind::object};
}

/// What the user changes inside, such as the model, lasts until they change it on the host.
void renew(FilePlan& plan, const AgentSetup::File& file, const Json& carried) {
  const Path record = Path(carried_directory) / file.path;
  const std::string carried_text = config::write_settings(file.path.native(), carried);
  const std::string before = private_text(plan.home / record);
  const std::string own = private_text(plan.home / file.path);
  if (carried.items.empty() && own.empty() && before.empty()) return;
  if (before != carried_text)
    plan.home_entries.push_back({HomeEntry::Kind::file, record, carried_text});
  if (own == carried_text) return;

  const Json base = before == carried_text ? carried : private_settings(record, before);
  Json settings = private_settings(file.path, own, &file.only);
  const std::string unchanged = settings.dump();
  merge_changes(settings, base, carried, file.renewed);
  if (!settings.items.empty() && settings.dump() == unchanged) return;
  if (!file.only.empty()) {
    settings = private_settings(file.path, own);
    merge_changes(settings, base, carried, file.renewed);
  }
  plan.home_entries.push_back(
      {HomeEntry::Kind::file, file.path, config::write_settings(file.path.native(), settings)});
}

}  // namespace

void add_agents(Layout& layout, const config::Settings& settings, const Environment& host) {
  if (settings.has_feature("ide") && std::ranges::count(settings.profile.active, "claude") == 0 &&
      !settings.agents.empty()) {
    layout.plan().user_setup.missing("the connection to your editor",
                                     "--with ide works only for Claude Code", "leave it out");
  }
  for (const auto& agent : settings.agents) {
    if (agent->name == "claude") {
      add_claude_records(layout, *agent);
      add_editor(layout, *agent, host, settings.has_feature("ide"));
    }
    if (agent->name == "gemini") seed_gemini_trust(layout, *agent);
    add_shared(layout, *agent);
    for (const auto& reference : agent->references)
      follow_reference(layout, *agent, reference, host);
    add_instructions(layout, *agent);
    for (const AgentSetup::File& file : agent->files) {
      if (!file.path.is_absolute()) continue;
      layout.add({Mount::Kind::cover, target_of(file.path, layout.locations()), {}, {}, 0400});
    }
  }
}

void write_agent_settings(FilePlan& plan, const config::Settings& settings,
                          const StandInEnd& stand_in_end) {
  for (const auto& agent : settings.agents) {
    for (const AgentSetup::File& file : agent->files) {
      Json carried = file.content;
      put_stand_ins(carried, plan.environment, stand_in_end);
      if (!file.path.is_absolute()) {
        renew(plan, file, carried);
        continue;
      }
      const Path target = target_of(file.path, plan.workspace.locations);
      const auto cover = std::ranges::find(plan.mounts, target, &Mount::target);
      if (cover != plan.mounts.end())
        cover->content = config::write_settings(file.path.native(), carried);
    }
  }
}

}  // namespace devbox::sandbox
