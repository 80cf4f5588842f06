#include "cli/setup/host_scripts.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "cli/setup/shims.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using sys::Path;

constexpr std::chrono::seconds manager_time{30};

std::string first_line(const Path& path) {
  const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::refuse);
  std::array<char, 256> start{};
  if (!file || ::read(file.get(), start.data(), start.size() - 1) < 0) return {};
  return std::string(sys::trim(sys::split(start.data(), '\n').front()));
}

/// A package's program, such as a linter, runs the project's settings as code.
bool is_own_script(const Path& script, const std::vector<Path>& writable) {
  const auto real = sys::find_host_program(script.native(), writable);
  struct stat status{};
  if (!real || real->native().find("/node_modules/") != std::string::npos ||
      ::stat(real->c_str(), &status) < 0 || status.st_uid != ::getuid()) {
    return false;
  }
  const std::string line = first_line(*real);
  return line.starts_with("#!") && line.ends_with("env node");
}

/// The first Node on `PATH` that a project has no say in.
Path find_node(const std::vector<Path>& writable) {
  const char* search = std::getenv("PATH");
  for (const Path directory : sys::split(search != nullptr ? search : "", ':')) {
    const Path node = directory / "node";
    const auto real =
        node.is_absolute() ? sys::find_host_program(node.native(), writable) : std::nullopt;
    if (!real) continue;
    if (real->filename().native().starts_with("node") && first_line(*real).starts_with("\177ELF"))
      return *real;
    // A version manager would take a path from the project's .tool-versions or its likes.
    const sys::Captured answer =
        sys::capture({"/bin/sh",
                      {"sh", "-c", R"(cd / && exec "$0" -p process.execPath)", node},
                      sys::host_environment(writable)},
                     manager_time, 4 * PATH_MAX);
    const Path chosen = sys::trim(answer.output);
    if (answer.status == 0 && chosen.is_absolute()) return chosen;
  }
  return {};
}

}  // namespace

Path host_interpreter(const std::vector<std::string>& command, const config::Locations& locations) {
  // Other interpreters take orders from the current directory, as Bun does from bunfig.toml.
  if (command.size() < 2 || command[0] != "node" || !command[1].starts_with('/')) return {};
  const Path script = command[1];
  // git runs a hook by its name, which has no extension.
  const bool is_hook = std::getenv("GIT_EXEC_PATH") != nullptr && !script.has_extension();
  if (!is_hook && find_on_path(script.filename()) != script) return {};
  std::vector<Path> writable{locations.state};
  if (!sys::is_within(locations.real_home, locations.project))
    writable.push_back(locations.project);
  // A directory that is no repository may have been a project too.
  for (const Path& project : config::known_projects(locations)) writable.push_back(project);
  return is_own_script(script, writable) ? find_node(writable) : Path();
}

}  // namespace devbox::cli
