#include "sandbox/containers/programs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <vector>

#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::containers {
namespace {

constexpr unsigned oldest_podman = 5;

/// Distributions keep podman's helpers off `PATH`.
sys::Path beside(const sys::Path& podman, const std::string& name) {
  const sys::Path prefix = sys::ResolvedPath::of(podman).end.parent_path().parent_path();
  for (const sys::Path& root : {prefix, sys::Path("/usr/local"), sys::Path("/usr")}) {
    for (const char* directory : {"libexec/podman", "lib/podman", "bin"}) {
      if (::access((root / directory / name).c_str(), X_OK) == 0) return root / directory / name;
    }
  }
  return {};
}

}  // namespace

std::map<std::string, sys::Path> find_programs(
    const std::function<sys::Path(const std::string&)>& on_path) {
  const sys::Path podman = on_path("podman");
  if (podman.empty()) throw sys::Error("--with containers needs podman", programs_remedy);
  std::map<std::string, sys::Path> programs{{"podman", podman}};
  std::vector<std::string> missing;
  for (const std::string name :
       {"crun", "conmon", "netavark", "aardvark-dns", "rootlessport", "pasta", "catatonit"}) {
    sys::Path path = beside(podman, name);
    if (path.empty()) path = on_path(name);
    if (!path.empty()) programs[name] = path;
    // Only `docker run --init` asks for that one.
    if (path.empty() && name != "catatonit") missing.push_back(name);
  }
  if (missing.empty()) return programs;
  throw sys::Error(fmt::format("--with containers needs {}", fmt::join(missing, ", ")),
                   programs_remedy);
}

std::string checked_version(const sys::Path& podman) {
  // As a client of a remote engine it sets up nothing for itself.
  const sys::Captured result = sys::capture(
      {podman, {"podman", "--remote", "--version"}, {"HOME=/", "XDG_CONFIG_HOME=/dev"}},
      std::chrono::seconds(60), 1 << 16);
  const std::string version(sys::split(sys::trim(result.output), ' ').back());
  const auto major = sys::parse_number(version.substr(0, version.find('.')));
  if (result.status != 0 || !major)
    throw sys::Error(fmt::format("podman fails: {}", sys::trim(result.errors)), programs_remedy);
  if (*major < oldest_podman)
    throw sys::Error(fmt::format("podman {} is too old", version), programs_remedy);
  return version;
}

}  // namespace devbox::sandbox::containers
