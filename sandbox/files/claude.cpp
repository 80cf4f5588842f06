#include "sandbox/files/claude.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <locale>

#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/environment.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/rules/agent_settings.hpp"

namespace devbox::sandbox {
namespace {

using Json = nlohmann::json;
using sys::Path;

constexpr std::size_t longest_project_name = 200;

bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }
bool is_letter(char32_t c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// The first state of the private `~/.claude.json`: who the user is and how they like the display.
std::string first_state(Layout& layout, const Path& host_file) {
  const Json host = Json::parse(read_dotfile(layout, host_file), nullptr, false);
  Json state = {{"hasCompletedOnboarding", true}};
  for (const char* key : {"theme", "editorMode", "oauthAccount", "lastOnboardingVersion"}) {
    if (host.contains(key)) state[key] = host[key];
  }
  const std::string project = layout.locations().project;
  const auto trusted = Json::json_pointer("/projects") / project / "hasTrustDialogAccepted";
  if (host.contains(trusted)) state["projects"][project][trusted.back()] = host[trusted];
  return state.dump(2);
}

void add_settings(Layout& layout, const Path& file) {
  const Path target = layout.locations().real_home / ".claude/settings.json";
  if (sys::is_within_any(target, layout.plan().writable)) return;
  std::string settings = "{}\n";
  try {
    settings = workspace::settings_without_secrets(read_dotfile(layout, file));
  } catch (const sys::Error& error) {
    layout.plan().notices.push_back(fmt::format("{} is left out: {}", file.native(), error.what()));
  }
  layout.add({Mount::Kind::cover, target, {}, std::move(settings), 0400});
}

}  // namespace

Path claude_directory(const config::Locations& locations, const Environment& host) {
  const auto moved = host.find("CLAUDE_CONFIG_DIR");
  if (moved != host.end() && moved->second.starts_with('/')) return moved->second;
  return locations.real_home / ".claude";
}

std::string claude_project_name(std::string_view directory) {
  std::u16string units(directory.size(), u'\0');
  std::mbstate_t state{};
  const auto* bytes = reinterpret_cast<const char8_t*>(directory.data());
  const char8_t* read = nullptr;
  char16_t* written = nullptr;
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .in(state, bytes, bytes + directory.size(), read, units.data(), units.data() + units.size(),
          written);
  units.resize(static_cast<std::size_t>(written - units.data()));
  // Bytes that are not UTF-8 must still tell two directories apart.
  units.append(read, bytes + directory.size());

  std::string name;
  std::uint32_t hash = 0;
  for (const char16_t unit : units) {
    name += is_digit(unit) || is_letter(unit) ? static_cast<char>(unit) : '-';
    hash = hash * 31 + unit;
  }
  if (name.size() <= longest_project_name) return name;
  std::array<char, 8> digits{};
  const auto magnitude = std::abs(static_cast<std::int64_t>(static_cast<std::int32_t>(hash)));
  char* end = std::to_chars(digits.begin(), digits.end(), magnitude, 36).ptr;
  return name.substr(0, longest_project_name) + '-' + std::string(digits.begin(), end);
}

void add_claude_state(Layout& layout, const Environment& host) {
  const config::Locations& locations = layout.locations();
  FilePlan& plan = layout.plan();
  const Path directory = claude_directory(locations, host);
  add_settings(layout, directory / "settings.json");

  std::error_code error;
  if (!is_regular_file(std::filesystem::symlink_status(plan.home / ".claude.json", error))) {
    const Path base = host.contains("CLAUDE_CONFIG_DIR") ? directory : locations.real_home;
    plan.home_entries.push_back(
        {HomeEntry::Kind::seed, ".claude.json", first_state(layout, base / ".claude.json")});
  }

  // Transcripts go by the current directory, and memory by the root of the work tree.
  for (const Path& place : {locations.project, locations.directory}) {
    const Path relative = Path("projects") / claude_project_name(place.native());
    const sys::ResolvedPath route = sys::ResolvedPath::of(directory / relative);
    if (route.has_link_in(plan.writable) || sys::is_within_any(route.end, plan.writable)) continue;
    layout.add({Mount::Kind::writable, locations.real_home / ".claude" / relative, route.end});
    plan.records.push_back(route.end);
    plan.workspace.grants.push_back({route.end, true, true});
    plan.writable.push_back(route.end);
  }
}

}  // namespace devbox::sandbox
