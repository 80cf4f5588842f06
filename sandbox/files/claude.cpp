#include "sandbox/files/claude.hpp"

#include <array>
#include <charconv>
#include <locale>

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::size_t longest_project_name = 200;

bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }
bool is_letter(char32_t c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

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

void add_claude_records(Layout& layout, const config::AgentSetup& claude) {
  const config::Locations& locations = layout.locations();
  FilePlan& plan = layout.plan();
  const Path directory = claude.host_path(".claude", locations);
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
