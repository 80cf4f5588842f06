#include "sandbox/files/editor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/random.h>

#include <algorithm>
#include <array>

#include "config/agents/syntax.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using config::Json;
using sys::Path;

constexpr const char* port_variable = "CLAUDE_CODE_SSE_PORT";

struct Announcement {
  std::uint16_t port;
  Json lock;
  /// The editor that started devbox comes first, then the one that was started last.
  std::pair<bool, std::filesystem::file_time_type> rank;
};

std::optional<Announcement> read_lock(Layout& layout, const Path& file,
                                      const std::string& own_port) try {
  const auto port = sys::parse_number(file.stem().native());
  if (file.extension() != ".lock" || !port || *port > UINT16_MAX) return std::nullopt;
  const auto route = layout.resolve(file);
  // It would choose a port of the host.
  if (!route || sys::is_within_any(route->end, layout.plan().writable)) return std::nullopt;
  Json lock = config::parse_settings(file, read_dotfile(layout, file));
  const Json* folders = lock.find("workspaceFolders");
  const auto is_here = [&](const Json& folder) {
    return folder.text.starts_with('/') &&
           sys::is_within(layout.locations().directory, sys::ResolvedPath::of(folder.text).end);
  };
  const bool is_own = file.stem() == own_port;
  if (text_of(lock, "transport") != "ws" ||
      !(is_own || (folders != nullptr && std::ranges::any_of(folders->items, is_here)))) {
    return std::nullopt;
  }
  std::error_code error;
  return Announcement{static_cast<std::uint16_t>(*port),
                      std::move(lock),
                      {is_own, std::filesystem::last_write_time(file, error)}};
} catch (const sys::Error&) {
  return std::nullopt;
}

std::string new_token() {
  std::array<unsigned char, 16> bytes{};
  sys::checked(::getrandom(bytes.data(), bytes.size(), 0), "cannot make a token");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace

void add_editor(Layout& layout, const config::AgentSetup& claude, const Environment& host,
                bool connect) {
  FilePlan& plan = layout.plan();
  const config::Locations& locations = layout.locations();
  const std::string what = "the connection to your editor";
  if (!connect) {
    if (host.contains(port_variable))
      plan.user_setup.missing(what, "it is off by default", "run with --with ide");
    return;
  }
  std::optional<Announcement> best;
  for (const Path& file : sys::children_of(claude.host_path(".claude/ide", locations))) {
    auto found = read_lock(layout, file, variable(host, port_variable));
    if (found && (!best || found->rank > best->rank)) best = std::move(found);
  }
  if (!best) {
    return plan.user_setup.missing(what, "no editor has this directory open",
                                   "open it in one that has Claude Code's extension");
  }
  plan.editor = {best->port, text_of(best->lock, "authToken"), new_token()};
  const std::string name = text_of(best->lock, "ideName");
  const Path directory = locations.real_home / ".claude/ide";
  layout.provide(directory / "", {});
  // Claude Code removes the announcement of a process that it cannot see.
  layout.provide(directory / fmt::format("{}.lock", EditorLink::inside_port),
                 fmt::format(R"({{"pid": 1, "workspaceFolders": [{}], "ideName": {}, )"
                             R"("transport": "ws", "authToken": "{}"}})",
                             config::json_string(locations.project.native()),
                             config::json_string(name), plan.editor->inside_token));
  plan.environment[port_variable] = std::to_string(EditorLink::inside_port);
  plan.environment["CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL"] = "1";
  plan.user_setup.carried(what, "diffs and the selection in " + name);
}

}  // namespace devbox::sandbox
