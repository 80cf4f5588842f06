#include "cli/setup/startup_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/setup/shims.hpp"
#include "runtime/plan/outer_sandbox.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using sys::is_present;
using sys::Path;

constexpr std::string_view mark = "  # added by devbox setup";
constexpr std::size_t startup_file_bytes = 16 << 20;

Path variable(const char* name, const Path& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] != '\0' ? value : otherwise;
}

/// A login shell reads the first of these that exists, and not .bashrc unless that file says so.
Path bash_login_file(const Path& home) {
  for (const char* name : {".bash_profile", ".bash_login"}) {
    if (is_present(home / name)) return home / name;
  }
  return home / ".profile";
}

/// ~/.zshenv may move it without exporting ZDOTDIR, so only zsh knows.
Path zsh_directory(const config::Locations& locations) {
  Path usual = variable("ZDOTDIR", locations.home);
  const auto zsh = sys::find_host_program("zsh", {});
  if (!zsh || !is_present(usual / ".zshenv")) return usual;
  const std::string answer =
      sys::capture({*zsh, {"zsh", "-c", R"(printf '\n%s' "$ZDOTDIR")"}, sys::host_environment({})},
                   std::chrono::seconds(30), startup_file_bytes)
          .output;
  const Path moved = answer.substr(answer.rfind('\n') + 1);
  return moved.is_absolute() ? moved : usual;
}

/// Where devbox's line starts, and its length without the line end.
std::optional<std::pair<std::size_t, std::size_t>> find_line(std::string_view content) {
  const std::size_t at = content.find(mark);
  if (at == content.npos) return std::nullopt;
  const std::size_t start = content.rfind('\n', at) + 1;
  return std::pair(start, at + mark.size() - start);
}

}  // namespace

std::vector<StartupLine> startup_lines(const config::Locations& locations, const Path& posix_hook,
                                       const Path& fish_hook) {
  const Path& home = locations.home;
  const std::string shell = variable("SHELL", "bash").filename();
  // A sandbox reads these files too, and has no shims.
  const std::string source =
      fmt::format("[ -e {0} ] || [ ! -e {1} ] || . {1}{2}", runtime::OuterSandbox::path,
                  sys::shell_word(posix_hook.native()), mark);
  std::vector<StartupLine> lines;
  if (shell == "bash" || is_present(home / ".bashrc")) {
    lines.push_back({home / ".bashrc", source});
    // Even one that reads .bashrc often puts ~/.local/bin first afterwards.
    const Path login = bash_login_file(home);
    if (sys::ResolvedPath::of(login).end != sys::ResolvedPath::of(home / ".bashrc").end) {
      lines.push_back({login, R"([ -z "${BASH_VERSION-}${ZSH_VERSION-}" ] || )" + source});
    }
  }
  const Path zshrc = zsh_directory(locations) / ".zshrc";
  if (shell == "zsh" || is_present(zshrc)) lines.push_back({zshrc, source});
  const Path fish = locations.user_config.parent_path().parent_path() / "fish";
  if (shell == "fish" || is_present(fish / "config.fish")) {
    lines.push_back(
        {fish / "conf.d/devbox.fish",
         fmt::format("test ! -e {0}; or source {0}{1}", fish_word(fish_hook.native()), mark)});
  }
  return lines;
}

// The line takes over the file's way of ending, with or without a line break, which is what lets
// its removal restore every byte.
std::string with_startup_line(std::string_view content, std::string_view line) {
  std::string result(content);
  if (const auto old = find_line(content)) return result.replace(old->first, old->second, line);
  const bool ended = content.empty() || content.ends_with('\n');
  return fmt::format("{}{}{}{}", content, ended ? "" : "\n", line, ended ? "\n" : "");
}

std::string without_startup_line(std::string_view content) {
  std::string result(content);
  while (const auto line = find_line(result)) {
    const auto [start, size] = *line;
    const std::size_t end = result.find('\n', start + size);
    if (!sys::trim(std::string_view(result).substr(0, end).substr(start + size)).empty()) {
      // What the user put after the mark is kept, and is still a comment.
      result.replace(start, size, "#");
    } else if (end != result.npos) {
      result.erase(start, end + 1 - start);
    } else {
      result.erase(start > 0 ? start - 1 : 0);
    }
  }
  return result;
}

std::optional<std::string> read_startup_file(const Path& file) {
  return sys::read_file(file, startup_file_bytes, sys::Links::follow);
}

// Only the bytes from devbox's line on differ, and the space is claimed first, so a full disk or a
// crash cannot take the rest.
void write_startup_file(const Path& file, std::string_view content) {
  const sys::Descriptor out =
      sys::open_at(AT_FDCWD, file, O_WRONLY | O_CREAT, sys::Links::follow, 0644);
  const auto size = static_cast<off_t>(content.size());
  if (!out ||
      (size > 0 && ::fallocate(out.get(), FALLOC_FL_KEEP_SIZE, 0, size) < 0 &&
       errno != EOPNOTSUPP) ||
      !sys::write_all(out.get(), content) || ::ftruncate(out.get(), size) < 0) {
    sys::throw_errno("cannot write " + file.native());
  }
}

}  // namespace devbox::cli
