#include "cli/setup/host_scripts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "cli/setup/shims.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::cli {

bool is_host_script(const std::vector<std::string>& command, const config::Locations& locations) {
  if (command.size() < 2 || !command[1].starts_with('/')) return false;
  const sys::Path script = command[1];
  // git runs a hook by its name, which has no extension.
  const bool is_hook = std::getenv("GIT_EXEC_PATH") != nullptr && !script.has_extension();
  if (!is_hook && find_on_path(script.filename()) != script) return false;
  std::vector<sys::Path> writable{locations.state};
  if (!sys::is_within(locations.real_home, locations.project))
    writable.push_back(locations.project);
  // A directory that is no repository may have been a project too.
  for (const sys::Path& project : config::known_projects(locations)) writable.push_back(project);
  const auto real = sys::find_host_program(script.native(), writable);
  if (!real || real->native().find("/node_modules/") != std::string::npos) return false;

  const sys::Descriptor file = sys::open_at(AT_FDCWD, *real, O_RDONLY, sys::Links::refuse);
  std::array<char, 256> start{};
  if (!file || ::read(file.get(), start.data(), start.size() - 1) < 0) return false;
  const std::string_view line = sys::trim(sys::split(start.data(), '\n').front());
  return line.starts_with("#!") && line.ends_with("env " + command[0]);
}

}  // namespace devbox::cli
